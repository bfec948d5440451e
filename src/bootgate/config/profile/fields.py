"""Types for the keys that name files and images."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, ValidationInfo

from bootgate.config.profile import values


# Paths are checked only when read from a file: a stored profile outlives the files it names.
def _file(path: Path, info: ValidationInfo) -> Path:
    return values.existing(path, info.context["folder"]) if info.context else path


def _folder(path: Path, info: ValidationInfo) -> Path:
    return values.existing(path, info.context["folder"], folder=True) if info.context else path


def _either(path: Path, info: ValidationInfo) -> Path:
    is_folder = info.context and values.located(path, info.context["folder"]).is_dir()
    return _folder(path, info) if is_folder else _file(path, info)


def _image(text: str, info: ValidationInfo) -> str:
    return values.image(text, info.context["folder"]) if info.context else text


def _as_list(given: Any) -> Any:
    return [given] if isinstance(given, str) else given


File = Annotated[Path, AfterValidator(_file)]
Folder = Annotated[Path, AfterValidator(_folder)]
FileOrFolder = Annotated[Path, AfterValidator(_either)]
Image = Annotated[str, AfterValidator(_image)]
Workload = Annotated[str, AfterValidator(values.workload)]
ONE_OR_MORE = BeforeValidator(_as_list)
