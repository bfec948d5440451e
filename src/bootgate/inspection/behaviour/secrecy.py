"""How a value that may hold a secret is recorded: so that it compares, and tells nothing else."""

import json
import re

from bootgate.core import redact
from bootgate.report.digest import digest

_SWITCH_OR_SIZE = re.compile(r"(?i)true|false|yes|no|on|off|-?\d{1,10}(\.\d)?([a-z%]{1,3})?")
# Anything after the host, or before it, may be a token.
_OPEN_ADDRESS = re.compile(r"\w+://[^/\s,]+/[^\s,]|://[^/\s]*@")
_LONGEST = 500


def shown(name: str, value: object, *, plain: bool = True) -> str:
    """`plain` is for a setting whose text is known to be harmless. Others show only numbers."""
    if isinstance(value, (bool, int, float)):
        return json.dumps(value)
    text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
    setting = f"{name.rpartition('.')[2]}={text}"
    harmless = (plain or _SWITCH_OR_SIZE.fullmatch(text)) and redact.text(setting) == setting
    fits = len(text) <= _LONGEST and not _OPEN_ADDRESS.search(text)
    return text if harmless and fits else digest(name, text)
