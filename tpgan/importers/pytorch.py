"""PyTorch checkpoints as NumPy arrays, without PyTorch.

Both formats are pickles. Our unpickler never imports what a file names: it rebuilds tensors and
dictionaries itself, and puts an inert placeholder in the place of anything else.
"""

import collections
import pickle
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from data_pipeline.errors import InputError

_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
_STORAGE_TYPES = {
    "DoubleStorage": "<f8",
    "FloatStorage": "<f4",
    "HalfStorage": "<f2",
    "LongStorage": "<i8",
    "IntStorage": "<i4",
    "ShortStorage": "<i2",
    "CharStorage": "i1",
    "ByteStorage": "u1",
    "BoolStorage": "?",
}


class _Storage(NamedTuple):
    key: str
    offset: int  # of a view into it, in elements


class _Tensor(NamedTuple):
    storage: _Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _Ignored:
    def __init__(self, *_: object) -> None: ...
    def __setstate__(self, _: object) -> None: ...
    def __setitem__(self, *_: object) -> None: ...
    def append(self, _: object) -> None: ...


_REBUILDERS: dict[str, Callable] = {
    "OrderedDict": collections.OrderedDict,
    "_rebuild_tensor": lambda *fields: _Tensor(*fields[:4]),
    "_rebuild_tensor_v2": lambda *fields: _Tensor(*fields[:4]),
    "_rebuild_parameter": lambda tensor, *_: tensor,
}


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file, encoding="latin1")  # for Python 2's strings
        self.dtypes: dict[str, np.dtype] = {}

    def find_class(self, module: str, name: str) -> Any:
        return _STORAGE_TYPES.get(name) or _REBUILDERS.get(name, _Ignored)

    def persistent_load(self, saved: Any) -> _Storage:
        _, dtype, key, _device, _size, *view = saved
        self.dtypes[key] = np.dtype(dtype if isinstance(dtype, str) else "V2")  # bfloat16 is left
        return _Storage(key, view[0][1] if view and view[0] else 0)


def read_state_dict(path: Path) -> dict[str, np.ndarray]:
    """The tensors of a saved state dictionary, or of a checkpoint that has one as `state_dict`."""
    with path.open("rb") as file:
        is_zip = file.read(2) == b"PK"
        file.seek(0)
        try:
            content, storages = _read_zip(file) if is_zip else _read_legacy(file)
            state = content.get("state_dict", content)
            return {name: _array(x, storages[x.storage.key]) for name, x in state.items()}
        except Exception:  # a foreign or damaged pickle can fail in any way
            raise InputError(
                f"{path} is not a PyTorch checkpoint of plain weights; download it again."
            ) from None


def _read_zip(file: IO[bytes]) -> tuple[Any, dict[str, np.ndarray]]:
    with zipfile.ZipFile(file) as archive:
        root = archive.namelist()[0].partition("/")[0]
        unpickler = _Unpickler(archive.open(f"{root}/data.pkl"))
        content = unpickler.load()
        return content, {
            key: np.frombuffer(archive.read(f"{root}/data/{key}"), dtype)
            for key, dtype in unpickler.dtypes.items()
        }


def _read_legacy(file: IO[bytes]) -> tuple[Any, dict[str, np.ndarray]]:
    """Five pickles, then each storage as its length and its elements."""
    if _Unpickler(file).load() != _LEGACY_MAGIC:
        raise ValueError
    _protocol, _system = _Unpickler(file).load(), _Unpickler(file).load()
    unpickler, storages = _Unpickler(file), {}
    content = unpickler.load()
    for key in _Unpickler(file).load():
        dtype, count = unpickler.dtypes[key], int.from_bytes(file.read(8), "little")
        storages[key] = np.frombuffer(file.read(count * dtype.itemsize), dtype, count)
    return content, storages


def _array(tensor: _Tensor, storage: np.ndarray) -> np.ndarray:
    size, start = storage.itemsize, tensor.storage.offset + tensor.offset
    strides = [stride * size for stride in tensor.strides]
    # This constructor refuses a view that reaches outside its buffer.
    return np.ndarray(tensor.shape, storage.dtype, storage, start * size, strides).astype(
        np.float32
    )
