"""A profile's `addons` and `cniChart`: what to install, and from which files."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, ValidationInfo, model_validator

from bootgate.config import userfile
from bootgate.config.profile.fields import ONE_OR_MORE, File, FileOrFolder, Folder, Image, Workload
from bootgate.config.userfile import Refusal, SettingsFile

_KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")


def _label(text: str) -> str:
    # Helm's limit for the name of a release.
    if not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,51}[a-z0-9])?", text):
        raise ValueError(f"{text!r} is not a name of up to 53 of a-z, 0-9 and -")
    return text


def _local(given: Any) -> Any:
    if "://" in str(given):
        raise ValueError("name a folder or a .tgz file; `helm pull` fetches one")
    return given


Name = Annotated[str, AfterValidator(_label)]
ChartPath = Annotated[FileOrFolder, BeforeValidator(_local)]


class _Named(SettingsFile, use_attribute_docstrings=True):
    name: Name = ""
    """What reports call it, and a chart's release. The default is its file's or folder's name."""
    values: Annotated[tuple[File, ...], ONE_OR_MORE] = ()
    """A chart's values files. A later one wins."""

    def _name_after(self, source: Path) -> None:
        stem = re.sub(r"(-v?\d+\.\d.*)?\.(tgz|ya?ml|json)$", "", source.resolve().name.lower())
        name = re.sub(r"[^a-z0-9]+", "-", stem)[:53].strip("-") or "addon"
        # The model is frozen for its users, not while it is being made.
        object.__setattr__(self, "name", self.name or name)


class Chart(_Named, use_attribute_docstrings=True):
    chart: ChartPath
    """A Helm chart: a folder, or a `.tgz` file."""
    namespace: Name = "kube-system"
    """The release's namespace."""

    @model_validator(mode="after")
    def _check(self) -> "Chart":
        self._name_after(self.chart)
        return self


class Addon(_Named, use_attribute_docstrings=True):
    """It has one of `manifest`, `kustomize` and `chart`."""

    manifest: FileOrFolder | None = None
    """A file of objects, or a folder of such files."""
    kustomize: Folder | None = None
    """A folder with a `kustomization.yaml`."""
    chart: ChartPath | None = None
    """A Helm chart: a folder, or a `.tgz` file."""
    namespace: Name = "default"
    """For a chart's release, and for objects that name none. It is created if need be."""
    images: Annotated[tuple[Image, ...], ONE_OR_MORE] = ()
    """Archives that hold its images, and references of those that only an operator names."""
    ready: Annotated[tuple[Workload, ...], ONE_OR_MORE] = ()
    """Workloads that its operator creates, as `KIND/NAMESPACE/NAME`. They must be ready too."""

    @property
    def source(self) -> Path:
        return next(filter(None, (self.manifest, self.kustomize, self.chart)))

    def kustomized_files(self) -> list[Path]:
        """All that its kustomization refers to, which may lie outside its folder."""
        found = [self.kustomize.resolve()] if self.kustomize else []
        for folder in found:
            if file := _kustomization(folder):
                words = _words(userfile.read_documents(file))
                # A generator's file may be given as KEY=PATH.
                named = (folder / word.rpartition("=")[2] for word in words if word)
                here = (each.resolve() for each in (file, *named) if _is_input(each))
                found += [each for each in dict.fromkeys(here) if each not in found]
        return [each for each in found if each.is_file()]

    @model_validator(mode="before")
    @classmethod
    def _needs_a_key(cls, given: Any) -> Any:
        if isinstance(given, str):
            raise ValueError(f"say what it is: `manifest: {given}`, `kustomize:` or `chart:`")
        return given

    @model_validator(mode="after")
    def _check(self, info: ValidationInfo) -> "Addon":
        if sum(map(bool, (self.manifest, self.kustomize, self.chart))) != 1:
            raise Refusal("an add-on has exactly one of manifest, kustomize and chart")
        if self.values and not self.chart:
            raise Refusal("only a chart has values", "values")
        if info.context and self.manifest and _kustomization(self.manifest):
            raise Refusal("this folder has a kustomization; use `kustomize:`", "manifest")
        self._name_after(self.source)
        return self


def _kustomization(folder: Path) -> Path | None:
    return next((folder / name for name in _KUSTOMIZATIONS if (folder / name).is_file()), None)


def _is_input(path: Path) -> bool:
    try:
        return path.is_file() or bool(_kustomization(path))
    except OSError:  # An inline patch is too long for a name.
        return False


def _words(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _words(item)
    elif isinstance(value, str):
        yield value
