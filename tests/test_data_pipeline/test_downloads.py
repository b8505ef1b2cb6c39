import bz2
import functools
import hashlib
import http.server
import threading

import pytest

from data_pipeline.errors import InputError
from data_pipeline.storage.downloads import Weights

HASH = hashlib.sha256(b"weights").hexdigest()


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setattr("pooch.os_cache", lambda _: tmp_path / "cache")
    monkeypatch.setenv("TPGAN_MODELS_DIR", str(tmp_path / "models"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "a.bz2").write_bytes(bz2.compress(b"weights"))
    (tmp_path / "wrong").write_bytes(b"other")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as http_server:
        threading.Thread(target=http_server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{http_server.server_port}"
        http_server.shutdown()


def test_a_download_is_unpacked_and_cached(server):
    assert Weights("a", f"{server}/a.bz2", HASH).fetch().read_bytes() == b"weights"
    assert Weights("a", f"{server}/gone", HASH).fetch().read_bytes() == b"weights"


def test_the_models_folder_comes_first(server, tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "models/a").write_bytes(b"weights")
    assert Weights("a", f"{server}/a.bz2", HASH).fetch() == tmp_path / "models/a"


@pytest.mark.parametrize(("name", "cause"), [("wrong", "hash is wrong"), ("gone", "HTTPError")])
def test_a_failed_download_names_the_remedy(server, tmp_path, name, cause):
    with pytest.raises(InputError, match=f"{cause}.*TPGAN_MODELS_DIR"):
        Weights("a", f"{server}/{name}", HASH).fetch()
    assert not (tmp_path / "cache/a").exists()
