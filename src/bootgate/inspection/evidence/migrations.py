"""Bundles that were stored before a fact had a field of its own hold it only as a sentence."""

import contextlib
import json
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bootgate.inspection.evidence.bundle import Bundle


def upgrade(bundle: "Bundle") -> "Bundle":
    # A damaged file is for diagnosis to report.
    with contextlib.suppress(ValueError, LookupError, TypeError, RecursionError):
        probes = json.loads(bundle.files["probes.json"])
        for outcome in probes["policy"]:
            outcome.setdefault("answered", outcome["error"] == "it answered")
        bundle.files["probes.json"] = json.dumps(probes, indent=1)
    return bundle
