"""Bundles that were stored before a fact had a field of its own hold it only as a sentence."""

import contextlib
import json
import re
from typing import TYPE_CHECKING

from bootgate.core.errors import Observed

if TYPE_CHECKING:
    from bootgate.inspection.evidence.bundle import Bundle


def upgrade(bundle: "Bundle") -> "Bundle":
    if "observed" in bundle.about.model_fields_set:
        return bundle
    if match := re.search(r"two copies of (\S+) on (\S+) ran at once.*", bundle.about.failure):
        bundle.about.observed = Observed("ran-twice", match[2], match[1], match[0])
    if match := re.search(r"(?s)preflight refuses (\S+):\n(.+)", bundle.about.failure):
        bundle.about.observed = Observed("preflight", match[1], "kubeadm", match[2])
    # A damaged file is for diagnosis to report.
    with contextlib.suppress(ValueError, LookupError, TypeError, RecursionError):
        probes = json.loads(bundle.files["probes.json"])
        for outcome in probes["policy"]:
            outcome["answered"] = outcome["error"] == "it answered"
        bundle.files["probes.json"] = json.dumps(probes, indent=1)
    return bundle
