"""Image files as people have them, read into upright sRGB uint8 arrays."""

import bz2
import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
import pillow_heif
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from data_pipeline.errors import InputError, PhotoError

MAX_PIXELS = 175_000_000
SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".webp", ".tif", ".tiff"),
    *(".ppm", ".pgm", ".pnm", ".ppm.bz2", ".heic", ".heif", ".avif"),
)
# Pillow knows many more, and hands some (EPS) to other programs.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "WEBP", "TIFF", "PPM", "AVIF", "HEIF")
# Prepared data and runs may lie among the photos, and their sheets are not photos.
_OUR_OUTPUT = ({"dataset.json", "contact_sheet.png"}, {"run.json", "samples.png"})
_TOO_LARGE = f"larger than the limit of {MAX_PIXELS // 10**6} megapixels; scale it down"

PhotoLike = str | os.PathLike[str] | np.ndarray


def walk(folder: Path, suffixes: tuple[str, ...] = SUFFIXES) -> Iterator[Path]:
    """The files below `folder` with one of `suffixes`, in a fixed order, less hidden ones."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; check the path.")
    visited = set()
    for parent, children, names in os.walk(folder, followlinks=True):
        visited.add(os.path.realpath(parent))
        if any(marks <= set(names) for marks in _OUR_OUTPUT):
            children.clear()
            continue
        children[:] = sorted(
            child
            for child in children
            if not child.startswith((".", "__MACOSX", "@eaDir"))
            and os.path.realpath(os.path.join(parent, child)) not in visited
        )
        base = Path(parent)
        for name in sorted(names):
            if name.lower().endswith(suffixes) and not name.startswith("."):
                yield base / name


def stem(path: Path) -> str:
    """The file's name without its image suffix, compressed or not."""
    return Path(path.stem).stem if path.suffix.lower() == ".bz2" else path.stem


def read_image(path: str | os.PathLike[str]) -> np.ndarray:
    """Decodes a file to RGB uint8 [H, W, 3], the way that a viewer shows it."""
    pillow_heif.register_heif_opener()
    try:
        with _open(Path(path)) as file, Image.open(file, formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            ImageOps.exif_transpose(image, in_place=True)
            return np.asarray(_to_srgb(image))
    except Image.DecompressionBombError:
        raise PhotoError(path, _TOO_LARGE) from None
    except UnidentifiedImageError:
        raise PhotoError(path, "not an image that we read; save it as JPEG or PNG") from None
    except (OSError, ValueError, EOFError, SyntaxError, RuntimeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise PhotoError(path, f"cannot be read ({cause})") from None


def _open(path: Path) -> BinaryIO:
    if path.suffix.lower() != ".bz2":
        return path.open("rb")
    with bz2.open(path) as packed:  # given this stream, Pillow would stop at its packed length
        return io.BytesIO(packed.read(3 * MAX_PIXELS))


def _to_srgb(image: Image.Image) -> Image.Image:
    profile = image.info.get("icc_profile")
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
    if profile and image.mode in ("RGB", "CMYK"):
        try:
            source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
            if "sRGB" not in (source.profile.profile_description or ""):
                srgb = ImageCms.createProfile("sRGB")
                image = ImageCms.profileToProfile(image, source, srgb, outputMode="RGB") or image
        except (OSError, ImageCms.PyCMSError):
            pass  # viewers ignore a damaged or mismatched profile too
    return image if image.mode == "RGB" else image.convert("RGB")


def as_rgb(photo: PhotoLike) -> np.ndarray:
    """The pixels of a path, or an array after checking that it is RGB uint8."""
    if isinstance(photo, str | os.PathLike):
        return read_image(photo)
    photo = np.asarray(photo)
    if photo.dtype != np.uint8 or photo.ndim != 3 or photo.shape[2] != 3 or not photo.size:
        raise InputError(
            "A photo is a path or an RGB uint8 array [height, width, 3], "
            f"not {photo.dtype} {list(photo.shape)}."
        )
    return photo


def encode_png(image: np.ndarray) -> bytes:
    return cv2.imencode(".png", cv2.cvtColor(image, cv2.COLOR_RGB2BGR))[1].tobytes()


def decode_png(png: bytes) -> np.ndarray:
    return np.asarray(Image.open(io.BytesIO(png), formats=["PNG"]))
