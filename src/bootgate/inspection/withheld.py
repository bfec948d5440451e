"""What may be published of a node's files, command lines and pods.

Of a file that not everyone on the node may read, only parsed fields that are known to be harmless
are kept. So it is with the environment and with pods' manifests, whoever may read them. What is
kept stays on its line, so that a finding can point to it.
"""

import functools
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

import tomli
import yaml

from bootgate.cluster.model import Cluster
from bootgate.core import redact
from bootgate.core.redact import MASK
from bootgate.core.redact.environment import PLAIN, is_harmless_flag
from bootgate.kube.status import Workload
from bootgate.node.runtime_config import leaves

_FLAG = re.compile(r"""(?<![\w-])(--?[a-z][a-z\d-]*)(?![\w-])(?:(?:=| +(?!-))["']?([^\s"']*))?""")
# Of Pods, kubeconfigs, the kubelet's configuration and CNI configurations.
_HARMLESS_KEY = re.compile(
    r"apiVersion|kind|name(space)?|image|(mountP|p)ath|type|\w+Policy|serviceAccount(Name)?|hostname"
    r"|server|staticPodPath|cluster(DNS|Domain)|resolvConf|cgroup(Driver|Root)|mode|\w+\.available"
    r"|containerRuntimeEndpoint|cniVersion|subnet|dst|bridge|kubeconfig|(data|subnet)(Dir|File)"
)
_FREE_FORM = ("annotations", "labels", "data", "stringData", "staticPodURLHeader", "value")
_HARMLESS_TOML = re.compile(
    r"root|state|imports|(disabled|required)_plugins|(grpc|metrics|ttrpc)\.address|debug\.level"
    r"|timeouts\..*|.*\.((config|runtime|root)_path|(bin|conf)_dirs?|sandbox(_image|_mode|er)?"
    r"|(default_)?runtime_(type|name)|base_runtime_spec|snapshotter|BinaryName|Root)"
)
_PLAIN_CRI = re.compile(
    r"plugins\.io\.containerd\.(grpc\.v1\.cri|cri\.v1\.(runtime|images))"
    r"\.(cni\.|pinned_images\.|containerd\.(runtimes\.[^.]+\.)?)?\w+"
)
# Below these, even a name or a number may be a secret.
_CLOSED_TOML = re.compile(r"(?i)auths?|headers?|env")
_DIRECTIVE = re.compile(
    r"\[(Unit|Service|Install|Timer|Mount|Manager)\]|(Default)?(After|Before|Wants|Requi\w+|BindsTo"
    r"|PartOf|WantedBy|Type|Restart\w*|KillMode|Delegate|Slice|UMask|Limit\w+|TasksMax|Memory\w+"
    r"|CPU\w+|OOM\w+|On[A-Z]\w+|Unit|Where|Environment(File)?|MountFlags|Private\w+|Protect\w+"
    r"|Restrict\w+|\w+Paths|NoNewPrivileges|CapabilityBoundingSet|(Condition|Assert)Path\w+)=.*"
)
_OURS = re.compile(r"KUBELET_\w*ARGS=|FLANNEL_")
_LINES = {
    r"/sysctl\.": r"-?\w+[./][\w./*-]+\s*=\s*[\d\s-]+",
    r"/modules(-load\.d/|$)": r"[a-z][a-z\d]*[_a-z]*",
    r"resolv": r"nameserver\s+[\da-f.:]+",
    r"^/etc/fstab$": r"\S+\s+\S+\s+swap\s.*",
}
_CONTROL_PLANE = re.compile(r"etcd|kube-(apiserver|controller-manager|scheduler)")
# What a DaemonSet or a Deployment adds to its name. Their alphabet has no vowels.
_SUFFIX = r"(-[b-df-hj-np-tv-xz2-9]{5,10}){0,2}"


def file(path: str, text: str, *, public: bool, environment: bool = False) -> str:
    """`environment` is for a file that a unit takes its environment from."""
    if environment or re.search(r"\.env$|^/etc/(default|sysconfig)/(?!ip6?tables)", path):
        kept = text if public else _by_line(text, lambda line: line * bool(_OURS.match(line)))
        return redact.file(kept, env=True)
    if re.search(r"/systemd/|\.(service|timer|mount)$", path):
        kept = text if public else _by_line(text, _directive)
        return redact.file(re.sub(r"(?m)^(\s*SetCredential\w*=).*", rf"\1{MASK}", kept))
    if "/manifests/" in path and not path.rpartition("/")[2].startswith("bootgate-"):
        return _yaml(text)
    if public:
        return text
    for place, harmless in _LINES.items():
        if re.search(place, path):
            return _by_line(text, lambda line: line * bool(re.fullmatch(harmless, line)))  # noqa: B023
    if path.endswith(".toml") and not path.endswith("/hosts.toml"):
        return toml(text)
    is_yaml = re.search(r"/(kube|cni/)", path) and re.search(r"(ya?ml|json|conf\w*)$", path)
    return _yaml(text) if is_yaml else ""


def flags(command: str) -> str:
    """The flags' names, and the values that are known to be harmless."""

    def shown(flag: str, value: str | None) -> str:
        harmless = is_harmless_flag(flag, value or "")
        return flag if value is None else f"{flag}={value if harmless else MASK}"

    return " ".join(shown(*found.groups()) for found in _FLAG.finditer(command))


def toml(text: str, *, dumped: bool = False) -> str:
    """containerd's settings, each with its whole key. A dump has only keys that it knows."""
    try:
        settings = tomli.loads(text)
    except tomli.TOMLDecodeError:
        return ""
    lines, kept = text.splitlines(), dict[int, str]()
    number = -1
    for keys, value in leaves(settings):
        assigned = re.compile(rf"""[^#]*?(?<![\w-]){re.escape(keys[-1])}["']?\s*=""")
        below = range(number + 1, len(lines))
        number = next((n for n in below if assigned.match(lines[n])), number + 1)
        closed = next((n for n, key in enumerate(keys) if _CLOSED_TOML.fullmatch(key)), None)
        if closed is not None:
            keys, value = keys[: closed + 1], MASK if value else ""
        elif keys[-1] == "endpoint" and isinstance(value, list):
            value = [re.sub(r"(?<![:/])[/?#].*", "", _without_login(str(each))) for each in value]
        elif not (isinstance(value, int | float) or value in ("", [])):
            known = (_HARMLESS_TOML, _PLAIN_CRI) if dumped else (_HARMLESS_TOML,)
            harmless = any(each.fullmatch(".".join(keys)) for each in known)
            value = value if harmless or PLAIN.fullmatch(str(value)) else MASK
        name = ".".join(map(_toml_key, keys))
        if closed is None or not any(line.startswith(f"{name} =") for line in kept.values()):
            kept[number] = f"{name} = {json.dumps(value, default=str)}"
    return "".join(f"{kept.get(n, '')}\n" for n in range(number + 1))


def _toml_key(key: str) -> str:
    return key if re.fullmatch(r"[\w-]+", key, re.ASCII) else json.dumps(_without_login(key))


def _without_login(address: str) -> str:
    return re.sub(r"[^/\s]*@(?!sha256:)|\?.*", "", address)


def _by_line(text: str, shown: Callable[[str], str]) -> str:
    """A line that goes on after a backslash counts as one with the next."""

    def replace(line: re.Match[str]) -> str:
        return shown(line[0].replace("\\\n", " ").strip()) + "\n" * line[0].count("\n")

    return re.sub(r"(?:.*\\\n)*.+", replace, text)


def _directive(line: str) -> str:
    if started := re.fullmatch(r"(Exec\w+=\S*)(.*)", line):
        return f"{started[1]} {flags(started[2])}".strip()
    return line if _DIRECTIVE.fullmatch(line) else ""


@functools.lru_cache(64)
def _yaml(text: str) -> str:
    """JSON too. Every scalar that is not known to be harmless is masked, and comments go."""
    text = text.removeprefix("\ufeff")
    text = text.replace("\t", " ") if text.lstrip().startswith("{") else text
    try:
        scalars = list(_scalars(text))
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        return "\n" * (mark.line if mark else 0) + "@ the file cannot be parsed here\n"
    names = [each.value for keys, each in scalars if keys == ["metadata", "name"]]
    kubeadms = bool(names and _CONTROL_PLANE.fullmatch(names[0]))
    parts, done = [], 0
    for keys, scalar in scalars:
        start, end = scalar.start_mark.index, scalar.end_mark.index
        written, key = text[start:end], keys[-1] if keys else ""
        if not scalar.value:
            shown = written
        elif key in ("command", "args"):
            is_flag = kubeadms and scalar.value.startswith("--")
            is_program = kubeadms and _CONTROL_PLANE.fullmatch(scalar.value)
            shown = flags(scalar.value) if is_flag else written if is_program else f'"{MASK}"'
        elif {*_FREE_FORM} & {*keys} or not keys or "\n" in written or "?" in written:
            shown = f'"{MASK}"'
        else:
            harmless = key == ":" or _HARMLESS_KEY.fullmatch(key) or PLAIN.fullmatch(scalar.value)
            shown = written if harmless else f'"{MASK}"'
        parts += [re.sub("#.*", "", text[done:start]), shown, "\n" * written.count("\n")]
        done = end
    return "".join([*parts, re.sub("#.*", "", text[done:])])


def _scalars(text: str) -> Iterator[tuple[list[str], Any]]:
    """Each with the keys that lead to it. The last one is ":" for what is itself a key."""
    # For each open mapping its present key, and None for each open list.
    keys: list[str | None] = []
    for event in yaml.parse(text, yaml.SafeLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            keys.append(":" if isinstance(event, yaml.MappingStartEvent) else None)
            continue
        if isinstance(event, yaml.ScalarEvent):
            yield [key for key in keys if key is not None], event
        elif isinstance(event, yaml.CollectionEndEvent):
            keys.pop()
        elif not isinstance(event, yaml.AliasEvent):
            continue
        if keys and keys[-1] is not None:
            keys[-1] = getattr(event, "value", "") if keys[-1] == ":" else ":"


def cni_workloads(cluster: Cluster) -> list[Workload]:
    return [Workload.parse(text) for text in cluster.profile.cni_ready] or cluster.cni.workloads()


def own_pods(cluster: Cluster | None) -> re.Pattern[str]:
    """Matches the `namespace/name` of Kubernetes's, the CNI's and the tests' pods and workloads."""
    tests = r"bootgate-[^/]+/.*|[^/]+/bootgate-.*"
    if not cluster:
        return re.compile(tests)
    nodes = "|".join(re.escape(node.name) for node in cluster.nodes)
    named = [re.escape(f"{each.namespace}/{each.name}") for each in cni_workloads(cluster)]
    workloads = "|".join(("kube-system/kube-proxy", "kube-system/coredns", *named))
    return re.compile(
        rf"{tests}|kube-system/({_CONTROL_PLANE.pattern})-({nodes})|({workloads}){_SUFFIX}"
    )
