"""Make a recording from a real bundle: python tests/inspection/record.py NAME BUNDLE

Nothing is added. A healthy one keeps every file that rules read, less its chatter; any other keeps
what its findings need.
"""

import json
import re
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "support"))

import recordings

from bootgate.inspection import bundle as bundles
from bootgate.inspection import diagnose

UNREAD_FILES = re.compile(
    r"/files/(usr/lib|etc/modules)|kubeadm.log|console.log"
    r"|felixconfigurations|webhooks"
)
UNREAD_KEYS = re.compile(
    r"resourceVersion|ownerReferences|generat.*|volume(s|Mounts)|resources|securityContext|env"
    r"|\w+Probe|lifecycle|terminationM.*|initContainer.*|affinity|nodeInfo|capacity|cniconfig"
    r"|config|image(Ref|Id|ID)|(num|gso|tso|gro|mcast|min|max)_.*|\w+_life_time|(lastProbe|"
    r"lastHeartbeat)Time|hostIPs|targetRef|source|reporting.*|\w*[sS]trategy|features"
    r"|runtimeHandlers?|info_slave_data|containerID|priority\w+|qosClass|envFrom"
    r"|io\.kubernetes\.(container|pod\.term).*|podSandboxId|lastState|allocatedResources"
    r"|ClusterConfiguration|config\.conf|kubeconfig\.conf|kubelet|cni_network_config"
)
CHATTER = re.compile(r" I\d{4} |level=info|\"level\":\"info\"|\[INFO\]|--comment \"?(cali:|rule )")


def pruned(item, key=""):
    if isinstance(item, list):
        return [pruned(each, key) for each in item]
    if not isinstance(item, dict):
        return item
    if key == "template":
        item = {"spec": {**item["spec"], "containers": []}}
    if key == "containerStatuses":
        return {"name": item["name"]}
    return {k: pruned(v, k) for k, v in item.items() if not UNREAD_KEYS.fullmatch(k)}


def lean(path, text):
    if path.endswith(".json"):
        content = pruned(json.loads(text))
        rows = content if isinstance(content, list) else None
        lines = [json.dumps(each, separators=(",", ":")) for each in rows or [content]]
        return "[" + ",\n".join(lines) + "]" if rows else lines[0]
    lines = text.splitlines(keepends=True)
    if path.endswith(".log"):
        said = [line[:700].rstrip("\n") + "\n" for line in lines if not CHATTER.search(line)]
        return "".join(said[-(25 if "kubelet.log" in path else 4) :])
    if path.endswith("containerd-config.toml"):
        return "".join(line for line in lines if line.strip() and '= ""' not in line)
    if path.endswith("mountinfo.txt"):
        return "".join(line for line in lines if not re.search("cgroup|lowerdir|/proc/", line))
    if "processes" in path:
        return "".join(line for line in lines if line.split()[3] != "0")
    if "firewall" in path:
        owned = r"KUBE-(SVC|SEP|POD|ROUTER)|^\t|^#" if "nftables" not in path else r"^\t|^#"
        return "".join(x for x in lines if not re.search(owned, x) or "-A KUBE-SERVICES" in x)
    return "".join(dict.fromkeys(lines)) if path.endswith("listing.txt") else text


def essence(bundle):
    return [
        (f.id, f.node, f.permanent, f.consequence_of, f.evidence[:2], f.summary[:300])
        for f in diagnose(bundle)
    ]


def without(bundle, paths, wanted):
    """Drop as many of `paths` as leave the findings as they are."""
    files = {path: text for path, text in bundle.files.items() if path not in paths}
    smaller = bundles.Bundle(bundle.about, files)
    if essence(smaller) == wanted:
        return smaller
    half = len(paths) // 2
    return without(without(bundle, paths[:half], wanted), paths[half:], wanted) if half else bundle


def thinned(bundle, path, wanted):
    """The same for the lines of one file, or the items of its list."""
    text = bundle.files[path]
    listed = text.startswith("[{") and path.endswith(".json")
    if path.endswith(".json") and not listed:
        return
    rows = text[1:-1].split(",\n") if listed else text.splitlines(keepends=True)

    def written(kept):
        return "[" + ",\n".join(kept) + "]" if listed else "".join(kept)

    size = len(rows) // 2
    while size and len(written(rows)) > 1500 and size >= len(rows) // 8:
        for start in reversed(range(0, len(rows), size)):
            fewer = rows[:start] + rows[start + size :]
            bundle.files[path] = written(fewer)
            rows = fewer if essence(bundle) == wanted else rows
        size //= 2
    bundle.files[path] = written(rows)


def main(name, source):
    bundle = bundles.load(Path(source))
    old, new = f"bootgate-{bundle.about.cluster}-", "bootgate-lab-"
    about = bundle.about.model_dump_json().replace(old, new)
    bundle.about = bundles.About.model_validate_json(about).model_copy(update={"cluster": "lab"})
    files = {
        path.replace(old, new): text.replace(old, new).replace(old[:-1], new[:-1])
        for path, text in bundle.files.items()
        if not UNREAD_FILES.search(path)
    }
    bundle.files = dict(files)
    wanted = essence(bundle)
    bundle.files = {path: lean(path, text) for path, text in files.items()}
    if essence(bundle) != wanted:
        bundle.files |= {p: text for p, text in files.items() if not p.endswith(".json")}
    assert essence(bundle) == wanted
    if not name.startswith("healthy"):
        bundle = without(bundle, [path for path in bundle.files if "facts" not in path], wanted)
        for path in list(bundle.files):
            thinned(bundle, path, wanted)
    recordings.save(name, bundle)


if __name__ == "__main__":
    main(*sys.argv[1:])
