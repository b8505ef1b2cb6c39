"""Reads the head model of ICT-FaceKit (USC Institute for Creative Technologies, MIT licence)."""

import numpy as np

from data_pipeline.storage.downloads import Weights

_ADDRESS = "https://github.com/ICT-VGL/ICT-FaceKit/raw/da5f95a607f5e6b37755b38d3385d7f2853732e5"
_HASHES = {
    "generic_neutral_mesh": "eedbc2576d8e5ea57f55255b8f98263213a1efb5431d8bfceed1d7aef10271f9",
    "jawOpen": "8d84355e10f48b05550980cee385bcd426f4797090da76a20de0535bb2f99f4a",
    "mouthSmile_L": "91794e73cef330f1c7d1f4541723544708536b39d5dd6ed35fd8f83f676b7af4",
    "mouthSmile_R": "3fb3de3da9f8358edbb933a65ce6e44c25a2501f30dcb240daea725b68adac84",
    "identity000": "918160cf82d541336b4c367cf93199c9827832bde02511b8fbdf9019d6f1a773",
    "identity001": "325115059deb6691cb2d55da07ae38bb08ce36e4ea146982f294a17513155b3b",
    "identity002": "e140e8305cd5232def3b94331d08450a13f312e525130fca8eeaa653231decc3",
    "identity003": "be3481a6bed8953a6d9dd7f811a04bc6d2ab94d1bd76ecfaa6d4cae87a450f9d",
    "identity004": "a2f411cc763e881cff250eb23c04fe8375b63a05a7dfa0492422e3b943e8a01d",
    "identity005": "274178eb33e33c555e6024535a51a62ee50050abd4f7014bbc7a4dc90a638c65",
    "identity006": "c9ae0426ab88b49065c852148f7bcff8cb09253fbee068b78955bd76c19a3e0f",
    "identity007": "ba38037151277b94e2b6b9b9800275d92d2c0aa8d61057b0718c9d7b90fffc44",
    "identity008": "b03543b783a15c1d28c5a384cd93657eda915227756780f682bc7370cd94ce1d",
    "identity009": "0cbb5ca5db9c61fa91df8d1c04b9b383b40d797032ca3f5a28a234d495e31b54",
    "identity010": "7bd1c31b76428cfb4bf29a2ac38bc2711d8c254aec25bba7ebd7a9b7dc81ebc7",
    "identity011": "68684bafa7e460ce7dd69c618a260143e6ecfa1254d0d49ec40202092a4b05f3",
}
FILES = [
    Weights(f"ict_facekit/{name}.obj", f"{_ADDRESS}/FaceXModel/{name}.obj", sha256)
    for name, sha256 in _HASHES.items()
]
EXPRESSIONS = 3  # the first directions, of which the first opens the jaw; identities follow
SKIN, EYEBALLS = np.arange(11248), np.r_[21451:22221, 23021:23791]
# The vertices of the usual 68 landmarks.
# fmt: off
LANDMARKS = np.array([
    1225, 1888, 1052, 367, 1719, 1722, 2199, 1447, 966, 3661, 4390, 3927, 3924, 2608, 3272, 4088,
    3443, 268, 493, 1914, 2044, 1401, 3615, 4240, 4114, 2734, 2509, 978, 4527, 4942, 4857, 1140,
    2075, 1147, 4269, 3360, 1507, 1542, 1537, 1528, 1518, 1511, 3742, 3751, 3756, 3721, 3725, 3732,
    5708, 5695, 2081, 0, 4275, 6200, 6213, 6346, 6461, 5518, 5957, 5841, 5702, 5711, 5533, 6216,
    6207, 6470, 5517, 5966,
])
# fmt: on


def read() -> tuple[np.ndarray, np.ndarray]:
    """The neutral head and then each other shape [16, N, 3], and the triangles that they share."""
    texts = (file.fetch().read_text().splitlines() for file in FILES)
    neutral = next(texts)
    triangles = []
    for line in neutral:
        if line.startswith("f "):
            first, *rest = (int(corner.partition("/")[0]) - 1 for corner in line.split()[1:])
            triangles += [(first, *pair) for pair in zip(rest, rest[1:], strict=False)]
    return np.array([_vertices(neutral), *map(_vertices, texts)]), np.array(triangles)


def _vertices(lines: list[str]) -> np.ndarray:
    return np.loadtxt([line for line in lines if line.startswith("v ")], usecols=(1, 2, 3))
