"""All that bootgate changes in an add-on's objects. As a program, it is helm's post-renderer."""

import json
import sys

from bootgate.config import userfile
from bootgate.kube import manifests
from bootgate.kube.manifests import Object

LABEL = "bootgate/addon"
_DELETION = "helm.sh/hook-delete-policy"


def adapt(document: Object, name: str, probe: str) -> Object:
    if not manifests.has_pods(document):
        return document
    manifests.give_probe(document, probe)
    for container in manifests.containers(document):
        container["imagePullPolicy"] = "Never"
    for each in (document, manifests.pod_template(document)):
        each["metadata"] = manifests.merge(each.get("metadata"), {"labels": {LABEL: name}})
    # A Job that has failed and then deleted itself would pass for complete.
    (document.get("spec") or {}).pop("ttlSecondsAfterFinished", None)
    if manifests.is_hook(document):
        # A hook that fails stays to be examined, and a test can run twice.
        notes = document["metadata"]["annotations"]
        succeeded = ",hook-succeeded" * ("hook-succeeded" in str(notes.get(_DELETION)))
        notes[_DELETION] = f"before-hook-creation{succeeded}"
    return document


if __name__ == "__main__":
    rendered = userfile.parse_generated(sys.stdin.buffer.read().decode(), "helm")
    # As JSON, since Go would not read all that Python's YAML leaves unquoted as text.
    adapted = (json.dumps(adapt(each, *sys.argv[1:]), ensure_ascii=False) for each in rendered)
    # helm takes no output for a failure, and a chart may have nothing but its crds folder.
    sys.stdout.buffer.write("\n---\n".join(adapted).encode() or b"---\n")
