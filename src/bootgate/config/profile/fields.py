"""Types for the keys that name files and images."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, ValidationInfo

from bootgate.config.profile import values


def from_folder(check: Callable[[Any, Path], object]) -> AfterValidator:
    """`check` gets the value, and the folder of the file that gave it."""

    def validate(given: Any, info: ValidationInfo) -> object:
        # Paths are checked only when read from a file: a stored profile outlives those it names.
        return check(given, info.context["folder"]) if info.context else given

    return AfterValidator(validate)


def _either(path: Path, base: Path) -> Path:
    return values.existing(path, base, folder=values.located(path, base).is_dir())


def _as_list(given: Any) -> Any:
    return [given] if isinstance(given, str) else given


File = Annotated[Path, from_folder(values.existing)]
Folder = Annotated[Path, from_folder(partial(values.existing, folder=True))]
FileOrFolder = Annotated[Path, from_folder(_either)]
Image = Annotated[str, from_folder(values.image)]
Workload = Annotated[str, AfterValidator(values.workload)]
ONE_OR_MORE = BeforeValidator(_as_list)
