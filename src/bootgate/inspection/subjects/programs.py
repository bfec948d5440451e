"""Whether the programs that make a node run, and their versions."""

import re
from functools import cached_property
from typing import NamedTuple

from bootgate.core.converge import scaled
from bootgate.core.errors import HostError
from bootgate.inspection.subject import Reading, Subject, Target
from bootgate.inspection.subjects import files
from bootgate.inspection.subjects.machine import Machine

_ASKED = {"kubelet": "--version", "kubeadm": "version -o short", "containerd": "--version"}
_ASK = 'timeout "$1" env PATH="${IMAGE_PATH:-$PATH}" "$2" $3 </dev/null'
_TIMED_OUT = 124


class Answer(NamedTuple):
    works: bool
    said: str

    @property
    def version(self) -> str:
        found = re.search(r"(?<!\S)v?\d+\.\d+\S*", self.said)
        return found[0] if found and self.works else ""


def _ask(target: Target) -> dict[str, Answer]:
    answers = {}
    for name, flag in (_ASKED | files.runtime_folders(target).programs).items():
        done = target.run(_ASK, f"{scaled(25):.0f}", name, flag, check=False)
        if done.code == _TIMED_OUT:
            # A busy host looks the same as a program that hangs.
            raise HostError(f"{name} gave no version in time; try --timeout-scale 2")
        works = done.ok and bool(done.stdout.strip())
        said = done.stdout if works else (done.stderr or done.stdout)[-300:]
        answers[name] = Answer(works, said.strip()[:300] or f"exit code {done.code}")
    return answers


class Programs(Subject):
    READINGS = (
        Reading("programs.json", _ask, costly=True, before_boot=True),
        Reading(
            "os.txt",
            '[ -f /etc/os-release ] && . /etc/os-release; printf %s "$PRETTY_NAME"',
            costly=True,
            before_boot=True,
        ),
    )
    NEEDS = (Machine,)

    @cached_property
    def answers(self) -> dict[str, Answer]:
        """Of the kubelet, kubeadm, containerd, and what containerd starts a container with."""
        return {name: Answer(*each) for name, each in (self.json("programs.json") or {}).items()}

    @property
    def components(self) -> dict[str, str]:
        """The versions that a report gives."""
        found = {
            name: self.answers[name].version for name in (*_ASKED, "runc") if name in self.answers
        }
        found |= {"kernel": self.node[Machine].facts.get("kernel", ""), "os": self.text("os.txt")}
        return {name: version for name, version in found.items() if version}
