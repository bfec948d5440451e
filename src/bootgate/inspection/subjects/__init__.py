"""What is known of a node: one file for each subject. A new file is found by itself."""

import functools
import importlib
import pkgutil

from bootgate.inspection.subject import Subject


@functools.cache
def every() -> list[type[Subject]]:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return Subject.__subclasses__()
