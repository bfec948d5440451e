"""The rules. Every module here is loaded, and adds its own findings and rules to the catalog."""

import importlib
import pkgutil

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
