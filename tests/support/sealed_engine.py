"""Engines for tests: private ones in throwaway caches, which share the real cache's downloads."""

import os
import shutil
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest import mock

from bootgate.artifacts import debian
from bootgate.core import paths
from bootgate.machines.engine import daemon, open_engine, private


@contextmanager
def scratch_cache(name="cache", shared=()):
    """A folder for BOOTGATE_CACHE whose private engine is its own, and is ended afterwards."""
    debian.unpacked(private.PACKAGES)
    # In the real cache, because /tmp may be unfit for image layers.
    top = Path(tempfile.mkdtemp(dir=paths.cache("scratch")))
    cache = top / name
    cache.mkdir()
    for kind in ("conda", "debian", "downloads", *shared):
        (cache / kind).symlink_to(paths.cache(kind))
    try:
        yield cache
    finally:
        daemon.Daemon(cache.resolve() / "engine").stop()
        shutil.rmtree(top)


@contextmanager
def sealed_engine(cache=None):
    """An engine with no route out, to play the user's Docker.

    Run bootgate as `engine.in_network([...])` with `env=engine.env`, which has its DOCKER_HOST.
    """
    with ExitStack() as stack:
        cache = cache or stack.enter_context(scratch_cache())
        with mock.patch.dict(os.environ, BOOTGATE_CACHE=str(cache)):
            engine = stack.enter_context(open_engine("private"))
        del engine.env["BOOTGATE_CACHE"]
        if "BOOTGATE_CACHE" in os.environ:
            engine.env["BOOTGATE_CACHE"] = os.environ["BOOTGATE_CACHE"]
        yield engine
