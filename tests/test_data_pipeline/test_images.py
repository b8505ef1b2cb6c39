import bz2
import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image
from support import FIXTURES, difference, touch

from data_pipeline.errors import InputError, PhotoError
from data_pipeline.reading import images
from data_pipeline.sources.heads import Head

CLEAN = Head(0).draw(30)[:, :140]


@pytest.mark.parametrize(
    ("name", "mode", "tolerance"),
    [
        ("a.png", "RGB", 0),
        ("a b.PNG", "RGBA", 0),
        ("顔.png", "P", 9),
        ("a.tif", "RGB", 0),
        ("a.tiff", "CMYK", 0),
        ("a.JPG", "CMYK", 3),
        ("a.ppm", "RGB", 0),
        ("a.bmp", "RGB", 0),
        ("a.webp", "RGB", 3),
    ],
)
def test_formats_give_the_clean_picture(tmp_path, name, mode, tolerance):
    picture = Image.fromarray(CLEAN)
    (picture.quantize() if mode == "P" else picture.convert(mode)).save(tmp_path / name)
    assert difference(images.read_image(tmp_path / name), CLEAN).mean() <= tolerance


@pytest.mark.parametrize("suffix", ["png", "tif", "pgm"])
def test_16_bit_grey_is_scaled_not_clipped(tmp_path, suffix):
    Image.fromarray(CLEAN[..., 0].astype(np.uint16) * 257).save(tmp_path / f"a.{suffix}")
    np.testing.assert_array_equal(images.read_image(tmp_path / f"a.{suffix}"), CLEAN[..., [0] * 3])


@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, 3)])
def test_exif_rotation(tmp_path, orientation, turns):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(np.rot90(CLEAN, turns)).save(tmp_path / "a.jpg", exif=exif, quality=95)
    assert difference(images.read_image(tmp_path / "a.jpg"), CLEAN).mean() < 2


def test_packed_ppm(tmp_path):
    Image.fromarray(CLEAN).save(buffer := io.BytesIO(), "PPM")
    (path := tmp_path / "a.ppm.bz2").write_bytes(bz2.compress(buffer.getvalue()))
    np.testing.assert_array_equal(images.read_image(path), CLEAN)
    assert images.stem(path) == "a"


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [13_300, 60_000])
def test_a_huge_image_is_refused_from_its_header(tmp_path, side):
    png = images.encode_png(CLEAN)
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    forged = png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]
    (tmp_path / "a.png").write_bytes(forged)
    with pytest.raises(PhotoError, match="175 megapixels"):
        images.read_image(tmp_path / "a.png")


@pytest.mark.parametrize("content", [b"", b"hello", images.encode_png(CLEAN)[:900]])
def test_what_is_no_image_is_named(tmp_path, content):
    (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(PhotoError, match=r"a\.png: (not an image|cannot be read)"):
        images.read_image(tmp_path / "a.png")


def test_walk_passes_over_stray_files_and_loops(tmp_path):
    touch(tmp_path, "b/A.JPG", ".DS_Store", "b/._A.JPG", "Thumbs.db", "__MACOSX/x.jpg", "a.png")
    (tmp_path / "b/loop").symlink_to(tmp_path)
    assert list(images.walk(tmp_path)) == [tmp_path / "a.png", tmp_path / "b/A.JPG"]


def test_arrays_must_be_rgb_bytes():
    with pytest.raises(InputError, match="RGBA uint8"):
        images.read_image(CLEAN / 255)


def test_heic():
    assert difference(images.read_image(FIXTURES / "head.heic"), CLEAN).mean() <= 3


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_a_jpeg_may_lack_its_end_marker_but_no_pixels(seed, progressive):
    noise = np.random.default_rng(seed).integers(256, size=(40, 50, 3), dtype=np.uint8)
    Image.fromarray(noise).save(buffer := io.BytesIO(), "JPEG", progressive=progressive)
    whole = buffer.getvalue()
    for cut in (1, 2):
        np.testing.assert_array_equal(images.read_image(whole[:-cut]), images.read_image(whole))
    with pytest.raises(PhotoError, match="cannot be read"):
        images.read_image(whole[:-40])


def test_a_photo_in_any_form(tmp_path):
    (path := tmp_path / "a.png").write_bytes(images.encode_png(CLEAN))
    opaque = np.dstack([CLEAN, np.full(CLEAN.shape[:2], 255, np.uint8)])
    with path.open("rb") as file:
        for photo in (
            path.read_bytes(),
            file,
            io.BytesIO(path.read_bytes()),
            Image.open(path),
            opaque,
        ):
            np.testing.assert_array_equal(images.read_image(photo), CLEAN)
        assert not file.closed
    for grey in (CLEAN[..., 0], CLEAN[..., :1]):
        np.testing.assert_array_equal(images.read_image(grey), CLEAN[..., [0, 0, 0]])
    assert (images.read_image(opaque * np.uint8([1, 1, 1, 0])) == 255).all()
    with pytest.raises(PhotoError, match="give a path, bytes"):
        images.read_image(None)
