"""Ctrl-C and SIGTERM as a request to stop, for work that must first leave its files whole."""

import contextlib
import signal
import threading
from collections.abc import Iterator

EXIT_CODE = 130  # what a shell reports for Ctrl-C


@contextlib.contextmanager
def stop_requests() -> Iterator[threading.Event]:
    requested = threading.Event()
    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    before = {number: signal.signal(number, lambda *_: requested.set()) for number in numbers}
    try:
        yield requested
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
