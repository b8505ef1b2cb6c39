import re
from pathlib import Path

from setuptools import find_packages, setup

HERE = Path(__file__).parent
RUNNING, TESTING = (HERE / "requirements.txt").read_text().split("# For the tests")

setup(
    name="tpgan",
    version=re.findall(r'__version__ = "(.+)"', (HERE / "tpgan/__init__.py").read_text())[0],
    description="Face frontalization with TP-GAN and Pairwise-GAN, in TensorFlow 2 and Keras",
    long_description=(HERE / "README.md").read_text("utf-8"),
    long_description_content_type="text/markdown",
    license="MIT",
    python_requires=">=3.14",
    packages=[*find_packages(include=["tpgan*", "data_pipeline*"]), "tpgan.flags"],
    # The flag files travel with the package, so that --flagfile=flags/demo.cfg works anywhere.
    package_dir={"tpgan.flags": "flags"},
    package_data={
        "tpgan": ["bundled/*"],
        "data_pipeline.faces.detection": ["*.h5"],
        "tpgan.flags": ["*.cfg", "*/*.cfg"],
        "tpgan.evaluation": ["*.html"],
    },
    install_requires=RUNNING.split(),
    extras_require={
        "cuda": ["tensorflow[and-cuda]"],
        "test": TESTING.split(),
        "lint": ["import-linter", "mypy", "ruff"],
    },
)
