"""No report holds a secret, whichever part wrote its text, and whichever release stored it."""

from typing import Any, TypeVar

from pydantic import BaseModel

from bootgate.core import redact
from bootgate.report.behaviour import Area
from bootgate.report.digest import digest

M = TypeVar("M", bound=BaseModel)
# Names, by which reports are compared. A field that is added later is redacted unless it is here.
_NAMES = {"id", "what", "node", "nodes", "digest", "suite_tests", "timed_by", "profile_keys"}
_NAMES |= {"fixed", "bundles", "folders", "consequence_of", "planned", "code", "inputs"}


def scrubbed(model: M) -> M:
    # First, so that what the files give away is masked in the rest.
    files = getattr(model, "inventory", {})
    for content in files.values():
        redact.learn(content)
    changed = {
        key: {path: redact.file(text, path=path) for path, text in files.items()}
        if key == "inventory"
        else _scrubbed(value)
        for key, value in model
        if key not in _NAMES
    }
    if isinstance(model, Area):
        # Masked, two different secrets would compare as equal.
        changed["values"] = {
            name: value if changed["values"][name] == value else digest(name, value)
            for name, value in model.values.items()
        }
    return model.model_copy(update={k: v for k, v in changed.items() if v != getattr(model, k)})


def _scrubbed(value: Any) -> Any:
    if isinstance(value, str):
        return redact.text(value)
    if isinstance(value, BaseModel):
        return scrubbed(value)
    if isinstance(value, dict):
        return {key: _scrubbed(each) for key, each in value.items()}
    return type(value)(map(_scrubbed, value)) if isinstance(value, list | tuple) else value
