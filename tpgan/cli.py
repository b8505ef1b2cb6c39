"""How every command runs: with a quiet start, and one line for a mistake."""

import contextlib
import ctypes
import gc
import importlib
import logging
import os
import platform
import signal
import sys
import warnings
from collections.abc import Callable
from typing import NoReturn

from data_pipeline import parallel
from data_pipeline.errors import InputError
from tpgan import signals

_OUT_OF_MEMORY = "Out of memory; close other programs, or use a smaller batch, network or photo."
_REMEDIES = {
    "MemoryError": _OUT_OF_MEMORY,
    "DataLossError": "A record in --data_dir is damaged; run tpgan.prepare --overwrite.",
    "ResourceExhaustedError": "The memory or the disk is full; make room, or lower --batch_size.",
    "UnavailableError": "Another worker has gone; start all of them again to resume.",
}


def run(main: Callable[[list[str]], int | None]) -> NoReturn:
    """Runs a command. Set TPGAN_DEBUG=1 to see tracebacks and the libraries' own messages."""
    debug = bool(os.environ.get("TPGAN_DEBUG"))
    for name in ("tpgan", "data_pipeline"):
        logging.getLogger(name).addHandler(logging.StreamHandler(sys.stdout))
        logging.getLogger(name).setLevel(logging.INFO)
        logging.getLogger(name).propagate = False
    sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)  # type: ignore[union-attr]
    os.environ.update(KERAS_BACKEND="tensorflow", NO_GCE_CHECK="true")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that drafts are cleared away
    if debug:
        _import_own_methods()
        sys.exit(main(sys.argv[1:]))
    silence_libraries()
    try:
        _import_own_methods()
        sys.exit(main(sys.argv[1:]))
    except InputError as error:
        sys.exit("\n".join(f"Error: {line}" for line in str(error).splitlines()))
    except OSError as error:
        sys.exit(f"Error: {error.filename or 'a file'}: {error.strerror or error}.")
    except KeyboardInterrupt:
        sys.exit(signals.EXIT_CODE)
    except Exception as error:
        if not (remedy := _remedy(error)):
            raise
        sys.exit(f"Error: {remedy} Set TPGAN_DEBUG=1 for the library's own message.")


def _remedy(error: Exception) -> str | None:
    # OpenCV and Python's threads report a lack of memory in errors of a general type.
    if any(text in str(error) for text in ("Insufficient memory", "bad_alloc", "start new thread")):
        return _OUT_OF_MEMORY
    return next(filter(None, (_REMEDIES.get(kind.__name__) for kind in type(error).__mro__)), None)


def _import_own_methods() -> None:
    for name in filter(None, os.environ.get("TPGAN_METHODS", "").split(",")):
        try:
            importlib.import_module(name.strip())
        except ModuleNotFoundError as error:
            raise InputError(
                f"TPGAN_METHODS: {error}; name modules that Python can import."
            ) from None


def silence_libraries() -> None:
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    logging.getLogger("tensorflow").disabled = logging.getLogger("absl").disabled = True
    warnings.simplefilter("ignore")


def choose_convolutions(batch_size: int) -> None:
    """Before TensorFlow loads, which leaves oneDNN off on most CPUs that lack AVX-512 VNNI.

    There it trains twice as fast, but its kernel for a batch of one is a hundred times slower.
    """
    if "avx2" in (cpu := parallel.cpu_info()) and "avx512_vnni" not in cpu:
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", str(int(batch_size > 1)))


def load_tensorflow(tuned: bool = True) -> None:
    """Its native libraries log a few lines before they read any setting, so those are dropped."""
    with contextlib.ExitStack() as stack:
        if tuned:
            choose_convolutions(1)  # unless the command has chosen
            _keep_freed_memory()
            # What is imported lives to the end, so the collector need never look through it.
            gc.disable()
            stack.callback(gc.enable)
            stack.callback(gc.freeze)
        if not os.environ.get("TPGAN_DEBUG"):
            original = os.dup(2)
            stack.callback(os.dup2, original, 2)
            os.dup2(stack.enter_context(open(os.devnull, "w")).fileno(), 2)
        from tpgan import hardware

        hardware.device_names()  # looking for GPUs logs too
    if tuned:
        hardware.configure_process()


def _keep_freed_memory() -> None:
    """glibc would return each large tensor to the system, and fault its pages in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max, arena_max = -1, -4, -8  # from malloc.h
        for setting, value in ((trim_threshold, -1), (mmap_max, 0), (arena_max, 1)):
            ctypes.CDLL(None).mallopt(setting, value)
