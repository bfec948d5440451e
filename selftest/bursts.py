"""Other work on the host, as a shared CI machine has it. Each part of it ends by itself."""

import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from bootgate.core import paths

_LOOPS, _BUSY_SECONDS, _EVERY_SECONDS, _WRITTEN_MEGABYTES = 32, 25, 60, 600


@contextmanager
def steady() -> Iterator[None]:
    """One busy loop for each core."""
    with _repeated(os.cpu_count() or 1, _EVERY_SECONDS, 0):
        yield


@contextmanager
def recurring() -> Iterator[None]:
    """32 busy loops for 25 s of each minute, with a synced write of 600 MB."""
    with _repeated(_LOOPS, _BUSY_SECONDS, _WRITTEN_MEGABYTES):
        yield


@contextmanager
def _repeated(loops: int, seconds: int, megabytes: int) -> Iterator[None]:
    done = threading.Event()

    def repeat() -> None:
        while not done.is_set():
            began = time.monotonic()
            _burst(loops, seconds, megabytes, done)
            done.wait(began + _EVERY_SECONDS - time.monotonic())

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def _burst(loops: int, seconds: int, megabytes: int, done: threading.Event) -> None:
    end = time.monotonic() + seconds
    loop = ["timeout", str(seconds), "sh", "-c", "while :; do :; done"]
    # A session each, since Linux may share the processor out by session.
    running = [subprocess.Popen(loop, start_new_session=True) for _ in range(loops)]
    try:
        with tempfile.TemporaryFile(dir=paths.cache()) as file:
            file.writelines(bytes(10**6) for _ in range(megabytes))
            file.flush()
            os.fsync(file.fileno())
        done.wait(end - time.monotonic())
    finally:
        for each in running:
            each.terminate()
        for each in running:
            each.wait()
