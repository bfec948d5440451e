"""Read manifests, and change them as data: a value is never pasted into YAML text."""

import contextvars
import copy
import functools
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from bootgate.config import userfile
from bootgate.core import paths
from bootgate.core.errors import UsageError

Object = dict[str, Any]
_PLACEHOLDER = re.compile(r"\$\{(\w+)\}")
# The running test's folder, so that a user's test finds the manifests beside it.
beside_test: contextvars.ContextVar[Path | None] = contextvars.ContextVar("folder", default=None)


def load(name: str | Path, values: Mapping[str, object] | None = None) -> list[Object]:
    """The documents of a manifest, with each `${key}` of `values` filled in."""
    return [fill(document, values or {}) for document in _read(_find(name))]


def fill(value: Any, values: Mapping[str, object]) -> Any:
    """A copy with placeholders filled. One that stands alone keeps its value's type."""
    if isinstance(value, dict):
        return {fill(key, values): fill(item, values) for key, item in value.items()}
    if isinstance(value, list):
        return [fill(item, values) for item in value]
    if not isinstance(value, str):
        return value
    if (whole := _PLACEHOLDER.fullmatch(value)) and whole[1] in values:
        return copy.deepcopy(values[whole[1]])
    return _PLACEHOLDER.sub(lambda match: str(values.get(match[1], match[0])), value)


def merge(base: Any, patch: Any) -> Any:
    """`patch` over `base`. None removes a key, and lists of named things merge by name."""
    if isinstance(patch, dict):
        merged = dict(base) if isinstance(base, dict) else {}
        for key, value in patch.items():
            if value is None:
                merged.pop(key, None)
            else:
                merged[key] = merge(merged.get(key), value)
        return merged
    if _is_named_list(base) and _is_named_list(patch):
        named = {item["name"]: item for item in base}
        named.update({item["name"]: merge(named.get(item["name"]), item) for item in patch})
        return list(named.values())
    return copy.deepcopy(patch)


def containers(document: Object) -> Iterator[Object]:
    """Every container of a pod or a workload, to read or to change in place."""
    spec: Any = document.get("spec") or {}
    spec = (spec.get("template") or {}).get("spec", spec)
    yield from spec.get("initContainers") or []
    yield from spec.get("containers") or []


def _is_named_list(value: Any) -> bool:
    return (
        isinstance(value, list)
        and bool(value)
        and all(isinstance(item, dict) and "name" in item for item in value)
    )


def _find(name: str | Path) -> Path:
    folders = [folder for folder in (beside_test.get(), paths.MANIFESTS) if folder]
    for folder in folders:
        if (folder / name).is_file():
            return folder / name
    raise UsageError(f"there is no manifest {name} in {' or '.join(map(str, folders))}")


@functools.cache
def _read(path: Path) -> list[Object]:
    documents = userfile.read_documents(path)
    if not documents or not all(each.get("apiVersion") and each.get("kind") for each in documents):
        raise UsageError(f"{path}: it must hold objects, each with an apiVersion and a kind")
    return documents
