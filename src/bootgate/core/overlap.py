"""Do slow jobs at the same time, and still stop at once when interrupted."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait

from bootgate.core import process


def together(*jobs: Callable[[], object]) -> None:
    with ThreadPoolExecutor(len(jobs)) as pool:
        running = [pool.submit(job) for job in jobs]
        try:
            wait(running)
        except BaseException:
            # A job that was waiting for a lock may start another program after the first kill.
            while wait(running, timeout=0.1).not_done:
                process.kill_running()
            raise
    for job in running:
        job.result()
