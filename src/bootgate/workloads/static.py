"""Static pods: a file in the kubelet's manifests folder, saved in the ways that people do."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import yaml

from bootgate.core import scope
from bootgate.kube import manifests
from bootgate.kube.manifests import Object
from bootgate.workloads.pod import ProbePod

if TYPE_CHECKING:
    from bootgate.workloads.node import Node

FOLDER = "/etc/kubernetes/manifests"
Saving = Literal["rename", "in-place", "sed"]
Form = Literal["yaml", "json"]


class StaticPod(ProbePod):
    def __init__(
        self,
        node: "Node",
        manifest: str | Path,
        patch: Object | None,
        values: Mapping[str, object],
        form: Form,
    ) -> None:
        super().__init__(node, manifest, patch, values)
        self.name = f"{self.label}-{node.name}"
        self.path = f"{node.static_pods.folder}/bootgate-{self.label}.{form}"
        self._form = form

    @property
    def text(self) -> str:
        if self._form == "json":
            return json.dumps(self.manifest, indent=2) + "\n"
        return yaml.safe_dump(self.manifest, sort_keys=False)

    def save(self, text: str | None = None, how: Saving = "rename") -> None:
        """Write the manifest, or `text` in its place."""
        self._admit_its_users()
        save(self.node, self.path, self.text if text is None else text, how)

    def edit(
        self, patch: Object | None = None, *, how: Saving = "rename", **values: object
    ) -> None:
        before = self.text
        self._template = manifests.merge(self._template, patch or {})
        self._values.update(values)
        if self.text == before:
            raise ValueError(f"this edit changes nothing in {self}")
        self.save(how=how)

    def remove(self) -> None:
        if not self.node.is_removed:
            self.node.shell.run('rm -f "$1"', self.path)


class StaticPods:
    def __init__(self, node: "Node") -> None:
        self._node = node
        # Empty if the kubelet reads none.
        self.folder = FOLDER

    def prepare(
        self,
        manifest: str | Path,
        patch: Object | None = None,
        *,
        form: Form = "yaml",
        **values: object,
    ) -> StaticPod:
        """A pod whose file is not yet saved. The file goes when the test is over."""
        self._node.machine.require_disposable("start a static pod")
        pod = StaticPod(self._node, manifest, patch, values, form)
        scope.defer(pod.remove)
        return pod

    def drop(
        self,
        manifest: str | Path,
        patch: Object | None = None,
        *,
        form: Form = "yaml",
        **values: object,
    ) -> StaticPod:
        pod = self.prepare(manifest, patch, form=form, **values)
        pod.save()
        return pod


def save(node: "Node", path: str, text: str, how: Saving) -> None:
    """Each way gives the kubelet other file events; sed's temporary file is one that it reads."""
    if how == "rename":
        node.shell.write(path, text)
    elif how == "in-place":
        node.shell.run('cat > "$1"', path, stdin=text.encode())
    else:
        literal = re.sub(r"[\\&|\n]", r"\\\g<0>", text.removesuffix("\n"))
        node.shell.run('sed -i -e "\\$!d" -e "s|.*|$2|" "$1"', path, literal)
