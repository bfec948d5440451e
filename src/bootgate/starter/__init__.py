"""`bootgate init`: the files with which a repository begins to gate its image."""

import os
from collections.abc import Iterator
from importlib import resources
from pathlib import Path

from bootgate.config import project, userfile
from bootgate.core import atomic
from bootgate.core.errors import UsageError

# Where each service looks, and where its pipeline goes if that file is taken.
PIPELINES = {
    "github": (".github/workflows/bootgate.yml",),
    "gitlab": (".gitlab-ci.yml", "ci/bootgate.gitlab-ci.yml"),
    "jenkins": ("Jenkinsfile", "ci/Jenkinsfile.bootgate"),
}
_NEXT = """
Commit these files, and give the pipeline the two variables at its top. To gate an image here:
  bootgate gate --candidate IMAGE"""


def write(service: str | None) -> Iterator[str]:
    """Into the working directory, where it replaces nothing. Gives what to tell the user."""
    in_use = (name for name, places in PIPELINES.items() if Path(places[0]).exists())
    service = service or next(in_use, "github")
    wanted = {project.FILE: _content("bootgate.yaml")}
    # A file of the user's own names its own profile, baseline and waivers.
    if not project.usual_file():
        wanted |= {Path("ci", name): _content(name) for name in ("profile.yaml", "waivers.yaml")}
        wanted[Path("ci/baseline.json")] = project.NO_BASELINE
    first, *beside = map(Path, PIPELINES[service])
    moved = beside and first.is_file() and "bootgate" not in userfile.read_text(first)
    wanted[beside[0] if moved else first] = _content(service)
    for folder in (each for file in wanted for each in file.parents):
        if os.path.lexists(folder) and not folder.is_dir():
            raise UsageError(f"{folder} is no folder, and one is needed there; nothing was written")
    for file, content in wanted.items():
        if os.path.lexists(file):
            yield f"kept  {file}, which exists"
        else:
            atomic.write_text(file, content)
            yield f"wrote {file}"
    if moved:
        yield f"{first} is yours: include {beside[0]} from it, or run that as a job of its own."
    yield _NEXT


def _content(name: str) -> str:
    return (resources.files(__name__) / "files" / name).read_text(encoding="utf-8")
