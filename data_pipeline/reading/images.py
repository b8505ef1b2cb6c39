"""Image files as people have them, read into upright sRGB uint8 arrays."""

import bz2
import io
import os
from collections.abc import Callable, Iterator
from pathlib import Path, PurePath
from typing import BinaryIO, NamedTuple

import cv2
import numpy as np
import pi_heif
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from data_pipeline.errors import InputError, PhotoError
from data_pipeline.storage.outputs import Manifest

MAX_PIXELS = 175_000_000
SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".webp", ".tif", ".tiff"),
    *(".ppm", ".pgm", ".pnm", ".ppm.bz2", ".heic", ".heif", ".avif"),
)
# Pillow knows many more, and hands some (EPS) to other programs.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "WEBP", "TIFF", "PPM", "AVIF", "HEIF")
# Prepared data and runs may lie among the photos, and their sheets are not photos.
_SHEETS_BESIDE = {"contact_sheet.png": "dataset.json", "samples.png": "run.json"}
_JPEG_START, _JPEG_END = b"\xff\xd8", b"\xff\xd9"
_TOO_LARGE = f"larger than the limit of {MAX_PIXELS // 10**6} megapixels; scale it down"

PhotoLike = str | os.PathLike[str] | bytes | bytearray | BinaryIO | Image.Image | np.ndarray


class Reduced(NamedTuple):
    pixels: np.ndarray
    reduction: int = 1


def walk(folder: Path, suffixes: tuple[str, ...] = SUFFIXES) -> Iterator[Path]:
    """The files below `folder` with one of `suffixes`, in a fixed order.

    Hidden files and our own outputs are left out.
    """
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; check the path.")

    def refuse(error: OSError) -> None:
        raise InputError(f"Cannot list {error.filename} ({error.strerror}); mend it or move it.")

    visited = set()
    for parent, children, names in os.walk(folder, onerror=refuse, followlinks=True):
        visited.add(os.path.realpath(parent))
        children[:] = sorted(
            child
            for child in children
            if not child.startswith((".", "__MACOSX", "@eaDir", "lost+found"))
            and os.path.realpath(os.path.join(parent, child)) not in visited
        )
        base = Path(parent)
        ours = Manifest(base)
        sheets = {sheet for sheet, description in _SHEETS_BESIDE.items() if description in names}
        for name in sorted(set(names) - sheets):
            is_wanted = name.lower().endswith(suffixes) and not name.startswith(".")
            if is_wanted and not ours.lists(path := base / name):
                yield path


def stem(path: PurePath) -> str:
    """The file's name without its image suffix, compressed or not."""
    return Path(path.stem).stem if path.suffix.lower() == ".bz2" else path.stem


def read_image(photo: PhotoLike) -> np.ndarray:
    """A photo as RGB uint8 [H, W, 3], the way that a viewer shows it."""
    return read_reduced(photo, lambda _: 1).pixels


def read_reduced(photo: PhotoLike, choose: Callable[[int], int]) -> Reduced:
    """A JPEG decodes several times faster if it is reduced by 2, 4 or 8.

    `choose` gives that reduction from the photo's long side. Other formats are read whole.
    """
    if not isinstance(photo, Image.Image) and hasattr(photo, "__array__"):  # tensors too
        return Reduced(_from_array(np.asarray(photo)))
    pi_heif.register_heif_opener()
    try:
        if isinstance(photo, Image.Image):
            return Reduced(np.asarray(_to_srgb(ImageOps.exif_transpose(photo))))
        with _open(photo) as file:
            return _decode(file, choose)
    except Image.DecompressionBombError:
        reason = _TOO_LARGE
    except UnidentifiedImageError:
        reason = "not an image that we read; save it as JPEG or PNG"
    except (OSError, ValueError, EOFError, SyntaxError, RuntimeError) as error:
        reason = f"cannot be read ({getattr(error, 'strerror', None) or error})"
    raise PhotoError(name_of(photo), reason)


def name_of(photo: PhotoLike) -> object:
    """What to call a photo in a message."""
    return photo if isinstance(photo, str | os.PathLike) else getattr(photo, "name", "the photo")


def _open(photo: object) -> BinaryIO:
    if not isinstance(photo, str | os.PathLike):
        content = photo.read() if hasattr(photo, "read") else photo
        if not isinstance(content, bytes | bytearray):
            raise ValueError("give a path, bytes, a binary file, a PIL image or a NumPy array")
        return io.BytesIO(content)
    if Path(photo).suffix.lower() != ".bz2":
        return open(photo, "rb")
    with bz2.open(photo) as packed:  # given this stream, Pillow would stop at its packed length
        return io.BytesIO(packed.read(3 * MAX_PIXELS))


def _decode(file: BinaryIO, choose: Callable[[int], int]) -> Reduced:
    try:
        return _decode_strictly(file, choose)
    except OSError:
        file.seek(0)
        if file.read(2) != _JPEG_START:
            raise
        # Some cameras leave out the end marker. If no pixel is missing as well, then whatever we
        # put in front of that marker has no effect on the picture.
        content = _JPEG_START + file.read().removesuffix(_JPEG_END[:1])
        endings = (filler * 64 + _JPEG_END for filler in (b"\x00", b"\xaa"))
        first, second = (_decode_strictly(io.BytesIO(content + x), choose) for x in endings)
        if not np.array_equal(first.pixels, second.pixels):
            raise
        return first


def _decode_strictly(file: BinaryIO, choose: Callable[[int], int]) -> Reduced:
    image = Image.open(file, formats=_FORMATS)
    if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    width, wanted = image.width, choose(max(image.size))
    drafted = image.draft(None, (max(width // wanted, 1), max(image.height // wanted, 1)))
    ImageOps.exif_transpose(image, in_place=True)
    return Reduced(np.asarray(_to_srgb(image)), round(width / drafted[1][2]) if drafted else 1)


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
        except OSError, ImageCms.PyCMSError:
            pass  # viewers ignore a damaged or mismatched profile too
    return image if image.mode == "RGB" else image.convert("RGB")


def _from_array(pixels: np.ndarray) -> np.ndarray:
    channels = {(): 1, (1,): 1, (3,): 3, (4,): 4}.get(pixels.shape[2:]) if pixels.ndim > 1 else None
    if pixels.dtype != np.uint8 or not channels or not pixels.size:
        raise InputError(
            "An array must be a grey, RGB or RGBA uint8 photo [height, width, channels], "
            f"not {pixels.dtype} {list(pixels.shape)}."
        )
    if channels == 3:
        return pixels
    plain = pixels.reshape(pixels.shape[:2]) if channels == 1 else pixels
    return np.asarray(_to_srgb(Image.fromarray(plain)))


def encode_png(image: np.ndarray) -> bytes:
    return cv2.imencode(".png", cv2.cvtColor(image, cv2.COLOR_RGB2BGR))[1].tobytes()


def decode_png(png: bytes) -> np.ndarray:
    return np.asarray(Image.open(io.BytesIO(png), formats=["PNG"]))
