"""We replace only what we wrote."""

import shutil

import pytest

from data_pipeline.errors import InputError
from data_pipeline.reading import images
from data_pipeline.storage.outputs import Outputs


def test_our_file_is_replaced_only_when_asked_even_after_a_move(tmp_path):
    Outputs().write(tmp_path / "out/é a.png", b"first")
    path = shutil.move(tmp_path / "out", tmp_path / "moved") / "é a.png"
    with pytest.raises(InputError, match="add --overwrite"):
        Outputs().write(path, b"second")
    assert Outputs().free_name(path).name == "é a-2.png"
    assert Outputs(True, inputs=[path]).free_name(path).name == "é a-2.png"
    assert Outputs(True).write(path, b"second").read_bytes() == b"second"


@pytest.mark.parametrize("kind", ["own", "edited", "link", "dangling link"])
def test_a_users_file_is_kept(tmp_path, kind):
    path, elsewhere = tmp_path / "a.png", tmp_path / "elsewhere"
    if kind != "own":
        Outputs().write(path, b"ours").rename(elsewhere)
    if "link" in kind:
        path.symlink_to(elsewhere if kind == "link" else tmp_path / "nothing")
    else:
        path.write_bytes(b"theirs")
    assert Outputs(True).free_name(path).name == "a-2.png"
    with pytest.raises(InputError, match="--overwrite keeps it"):
        Outputs(True).write(path, b"new")


def test_our_outputs_are_not_read_back_but_photos_beside_them_are(tmp_path):
    Outputs().write(tmp_path / "frontal/sheet.png", b"ours")
    for name in ("frontal/anna.png", "dataset.json", "contact_sheet.png", "ben.png"):
        (tmp_path / name).touch()
    assert [path.name for path in images.walk(tmp_path)] == ["ben.png", "anna.png"]
