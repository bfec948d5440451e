"""The one cluster that faults take turns on. A file names it, so a killed proof loses none."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel, ValidationError

from bootgate.cluster import bootstrap, lifecycle
from bootgate.cluster import record as records
from bootgate.cluster.model import Cluster
from bootgate.config.profile.options import ClusterOptions
from bootgate.core import atomic, converge, interrupts
from bootgate.core.errors import HostError
from bootgate.kube.stages import Stage, rank
from bootgate.runner import child


class _Note(BaseModel):
    name: str
    # The options that it was made with, for as long as it is known to be sound.
    sound_as: list[str] | None = None


class SharedCluster:
    def __init__(self, folder: Path) -> None:
        self._file, self._log = folder / "cluster.json", folder / "up.log"

    @contextmanager
    def healthy(self, options: ClusterOptions, stage: Stage) -> Iterator[Cluster]:
        """A cluster at that stage. It is not given out again unless `is_sound` is called."""
        note = self._read()
        record = records.find(note.name) if note and note.sound_as == options.argv() else None
        if record and rank(record.stage) <= rank(stage):
            name = record.name
            self.own(name)
        else:
            self.clear()
            name = records.fresh_name()
            self.own(name)
            self._up(name, options, stage)
        with lifecycle.existing(name, hold=False) as cluster:
            if cluster.stage != "standalone":
                bootstrap.move_in(cluster)
            if cluster.stage != stage:
                bootstrap.gather(cluster)
                bootstrap.advance(cluster, stage)
            yield cluster

    def is_sound(self, name: str, options: ClusterOptions) -> None:
        atomic.write_json(self._file, _Note(name=name, sound_as=options.argv()))

    def own(self, name: str) -> None:
        atomic.write_json(self._file, _Note(name=name))

    def clear(self) -> None:
        with interrupts.shielded():
            if (note := self._read()) and note.name in records.names():
                lifecycle.down(note.name)
            self._file.unlink(missing_ok=True)

    def _up(self, name: str, options: ClusterOptions, stage: Stage) -> None:
        arguments = ["up", "--name", name, "--stage", stage, *options.argv()]
        if child.logged([*arguments, f"--timeout-scale={converge.scaled(1)}"], self._log):
            said = self._log.read_text(errors="replace").rpartition("bootgate: ")[2]
            raise HostError(f"the healthy cluster did not come up: {said.strip()[-600:]}")

    def _read(self) -> _Note | None:
        try:
            return _Note.model_validate_json(self._file.read_bytes())
        except (OSError, ValidationError):
            return None
