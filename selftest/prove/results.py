"""The results folder: one subfolder for each fault that was tried."""

import functools
import hashlib
import shutil
from pathlib import Path

from pydantic import ValidationError

import bootgate
from bootgate import inspection
from bootgate.core import atomic, paths
from bootgate.core.errors import UsageError
from bootgate.inspection import bundle as bundles
from selftest.prove.model import Attempt

_FILE = "attempt.json"


@functools.cache
def fingerprint() -> str:
    digest = hashlib.sha256()
    code = Path(bootgate.__file__).parent, Path(__file__).parent
    for root in (*code, paths.SCENARIOS, paths.MANIFESTS, paths.CLUSTERS):
        for path in sorted(root.rglob("*")):
            if path.is_file() and "__pycache__" not in path.parts:
                digest.update(bytes(path.relative_to(root)) + b"\0" + path.read_bytes())
    return digest.hexdigest()[:16]


class StoredResults:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def get(self, name: str) -> Attempt | None:
        """One that cannot be read is as good as never made."""
        try:
            return Attempt.model_validate_json((self.folder / name / _FILE).read_bytes())
        except (OSError, ValidationError):
            return None

    def put(self, name: str, attempt: Attempt, runs: Path | None = None) -> None:
        """`runs` holds the reports and logs, which replace those of an earlier attempt."""
        if runs:
            if (self.folder / name).exists() and not (self.folder / name / _FILE).exists():
                raise UsageError(f"{self.folder / name} was not written by bootgate; move it")
            shutil.rmtree(self.folder / name, ignore_errors=True)
            shutil.copytree(runs, self.folder / name)
        atomic.write_json(self.folder / name / _FILE, attempt)

    def rediagnose(self, name: str) -> None:
        attempt = self.get(name)
        if attempt and attempt.runs and attempt.runs[0].bundles:
            bundle = bundles.load(self.folder / name / attempt.runs[0].bundles[0])
            attempt.rediagnosed = inspection.diagnose(bundle)
            self.put(name, attempt)
