"""One probe container, asked through its node and not through the API."""

import base64
from dataclasses import dataclass
from http import HTTPStatus
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from bootgate.core.converge import Condition, Seen, scaled
from bootgate.core.errors import ClusterError
from bootgate.core.failure import Failure
from bootgate.workloads.traffic import NoAnswer

if TYPE_CHECKING:
    from bootgate.workloads.pod import ProbePod

_SECONDS = 20


class Stat(NamedTuple):
    mode: int
    user: int
    group: int


@dataclass(frozen=True)
class ProbeContainer:
    """It does each thing as its own user, with its own rights and limits."""

    pod: "ProbePod"
    name: str

    def __str__(self) -> str:
        return f"the container {self.name} of {self.pod}"

    def ask(self, op: str, **fields: object) -> Any:
        try:
            return self.pod.ask(op, scaled(_SECONDS), container=self.name, **fields)
        except NoAnswer as error:
            raise NoAnswer(f"in {self}: {error}", failure=error.failure) from None

    def read(self, path: str) -> str:
        found = self.ask("read", path=path)
        if not found["exists"]:
            raise ClusterError(f"{self} has no {path}", failure=self.pod.about("files"))
        return base64.b64decode(found["content"] or "").decode(errors="replace")

    def write(self, path: str, text: str) -> None:
        self.ask("write", path=path, stdin=base64.b64encode(text.encode()).decode())

    def stat(self, path: str) -> Stat:
        return Stat(**self.ask("stat", path=path))

    def names_in(self, folder: str) -> list[str]:
        return list(self.ask("list", path=folder))

    def spawn(self, *command: str) -> str:
        """Run a program as its child, and give what that printed."""
        return str(self.ask("spawn", args=command))

    def say(
        self,
        text: str,
        stream: Literal["stdout", "stderr"] = "stdout",
        *,
        width: int = 0,
        times: int = 1,
    ) -> None:
        """Write a line to its log, filled up with dots to `width`."""
        self.ask("print", text=text, name=stream, size=width, count=times)

    def process_status(self) -> dict[str, str]:
        lines = (line.partition(":") for line in self.read("/proc/self/status").splitlines())
        return {key: value.strip() for key, _, value in lines}

    def has_capabilities(self, wanted: int, *, among: int = -1) -> Condition:
        """Of the bits in `among`, exactly those of `wanted`."""

        def look() -> Seen:
            held = int(self.process_status()["CapEff"], 16)
            return Seen(held & among == wanted, f"it has {held:#x}")

        return Condition(f"{self} has the capabilities {wanted:#x}", look, self.pod.about("rights"))

    def answers(self) -> Condition:
        return Condition(f"{self} answers", lambda: Seen(True, self.ask("self")["instance"]))

    def gets(self, url: str, text: str) -> Condition:
        """With its service account's token, it gets a page with `text` near its start."""

        def look() -> Seen:
            page = self.ask("get", address=url)
            got = page["status"] == HTTPStatus.OK and text in page["start"]
            return Seen(got, f"status {page['status']}: {page['start']!r}")

        return Condition(f"{self} gets {url} with its token", look, self.pod.about("traffic"))

    def reads(self, path: str, text: str) -> Condition:
        def look() -> Seen:
            content = self.read(path)
            return Seen(text in content, repr(content[:300]))

        return Condition(f"{self} reads {text!r} in {path}", look, self.pod.about("files"))

    def can(self, ability: str, path: str = "") -> Condition:
        """`ability` is one of those in the probe's abilities.go."""

        def look() -> Seen:
            refusal = self._try(ability, path)
            return Seen(not refusal, refusal or "it can", Failure(seen=refusal))

        about = self.pod.about("files" if path else "rights")
        return Condition(f"{self} can {ability} {path}".strip(), look, about)

    def cannot(self, ability: str, path: str = "") -> Condition:
        def look() -> Seen:
            refusal = self._try(ability, path)
            return Seen(bool(refusal), refusal or "it can")

        return Condition(f"{self} cannot {ability} {path}".strip(), look, self.pod.about("rights"))

    def _try(self, ability: str, path: str) -> str:
        return str(self.ask("try", name=ability, path=path).get("refusal", ""))
