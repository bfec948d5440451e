"""What the kubelet and containerd run with, where that keeps a workload from what it is promised.

Each may be a site's choice, so it counts only beside a failure that fits it.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from bootgate.core.failure import Wanted
from bootgate.inspection.diagnosis import origins
from bootgate.inspection.diagnosis.case import Case, name_of
from bootgate.inspection.rule import Observation, cause, define, node_rule
from bootgate.inspection.snapshot import Snapshot
from bootgate.inspection.subjects.kubelet import Kubelet
from bootgate.inspection.subjects.processes import Processes
from bootgate.inspection.subjects.units import Units

define("""
unit-confined, unit 10: The kubelet or containerd has a mount namespace, a umask or fewer rights
    than the node, and the failure fits that.
    Fix: Remove the setting from the unit, since containers inherit it.
proxy-in-the-way, unit 15: A daemon has a proxy in its environment, and the failure shows the
    cluster's traffic going there.
    Fix: Add the nodes', pods' and Services' ranges to NO_PROXY.
kubelet-feature-off, kubelet 25: The kubelet's debugging handlers are off, so it serves no logs or
    exec.
    Fix: Remove the setting, or waive the tests that need it.
serving-certificate-pending, kubelet 30: The kubelet has asked for a serving certificate, and
    nothing has approved it.
    Fix: Run an approver, and set approveServingCertificates: true.
""")

_POD_ERRORS = (
    *("container-not-created", "pod-crashes", "volume-not-mounted", "sandbox-fails"),
    "pull-fails",
)


class _Confinement(NamedTuple):
    # A key of daemons.txt, and whether its value, beside that of PID 1, is the bad one.
    key: str
    is_bad: Callable[[str, str], bool]
    said: str
    # The settings of a unit that bring it about, the error that follows from it, and what
    # it can keep from working with no error at all.
    settings: str
    sign: str
    harms: tuple[Wanted, ...] = ()


_CONFINEMENTS = (
    _Confinement(
        "own-mnt",
        lambda value, _: value == "yes",
        "has a mount namespace of its own, so mounts do not propagate between it and the node",
        r"MountFlags|Private(Mounts|Tmp|Devices)|Protect(System|Home|Kernel\w+|ControlGroups)"
        r"|(ReadOnly|ReadWrite|Inaccessible|Bind|BindReadOnly|NoExec)Paths|TemporaryFileSystem",
        r"(shared|slave) mount|propagation|read-only file system",
        ("files",),
    ),
    _Confinement(
        "Umask",
        lambda value, _: bool(int(value, 8) & 0o055),
        "has the umask {}, so only root can read the files that it makes for pods",
        "UMask",
        r"permission denied",
    ),
    _Confinement(
        "NoNewPrivs",
        lambda value, _: value == "1",
        "may not gain privileges, and nor may its containers",
        r"NoNewPrivileges|SystemCallFilter|Restrict\w+",
        r"not permitted|privileg|setuid",
    ),
    _Confinement(
        "CapBnd",
        lambda value, init: bool(init) and value != init,
        "has fewer capabilities than the node ({})",
        "CapabilityBoundingSet",
        r"not permitted|capabilit",
        ("rights",),
    ),
    _Confinement(
        "open-files",
        lambda value, _: value.rpartition(":")[2].isdigit() and int(value.split(":")[1]) <= 8192,
        "and its containers may have few open files (soft:hard is {})",
        "LimitNOFILE",
        r"too many open files|rlimit",
    ),
)


@node_rule()
def confinements(case: Case, host: Snapshot) -> Iterator[Observation]:
    for kind in _CONFINEMENTS:
        fits = case.saw(kind.sign) or (case.wanted(*kind.harms) and not case.failure.seen)
        for name in ("containerd", "kubelet") if fits else ():
            value = host[Processes].daemons.get(f"{name}.{kind.key}")
            if value and kind.is_bad(value, host[Processes].daemons.get(f"init.{kind.key}", "")):
                line = origins.unit_line(host, host[Units].daemons.get(name, {}), kind.settings)
                source = f"; {origins.where(line)} sets {line.partition(': ')[2]}" * bool(line)
                summary = f"{name} {kind.said.format(value)}{source}"
                yield cause("unit-confined", host, summary, explains=_POD_ERRORS, fits=True)


@node_rule(lambda case, _: case.saw("proxyconnect|Bad Gateway|Proxy Auth"))
def proxies(case: Case, host: Snapshot) -> Iterator[Observation]:
    for name, unit in host[Units].daemons.items():
        if any(
            re.fullmatch(rf"(?i){name}\.env\.https?_proxy", key) for key in host[Processes].daemons
        ):
            line = origins.unit_line(host, unit, r"Environment(?=.*(?i:_proxy))|EnvironmentFile")
            summary = f"{name} sends the cluster's own traffic to a proxy; see "
            summary += origins.where(line) or "its environment"
            yield cause("proxy-in-the-way", host, summary, explains=_POD_ERRORS, fits=True)


@node_rule()
def kubelet_api(case: Case, host: Snapshot) -> Iterator[Observation]:
    value, place = host[Kubelet].setting("enable-debugging-handlers", "enableDebuggingHandlers")
    if _is(value, "false") and (case.failure.status in (404, 405) or case.saw("Debug endpoints")):
        summary = "the kubelet serves no logs, exec, attach or port-forward, since "
        summary += f"{origins.where(place)} switches its debugging handlers off"
        yield cause("kubelet-feature-off", host, summary, place, fits=True)
    value, place = host[Kubelet].setting("rotate-server-certificates", "serverTLSBootstrap")
    if _is(value, "true") and (waiting := _unapproved(case, host)) and case.saw(r"\btls\b"):
        summary = f"the kubelet has no serving certificate: {origins.where(place)} has it "
        summary += f"ask for one, and nothing has approved {waiting}"
        yield cause("serving-certificate-pending", host, summary, place, fits=True)


def _unapproved(case: Case, host: Snapshot) -> str:
    requests = (
        name_of(each)
        for each in case.items("certificatesigningrequests")
        if each["spec"].get("signerName") == "kubernetes.io/kubelet-serving"
        and each["spec"].get("username") == f"system:node:{host}"
        and not (each.get("status") or {}).get("conditions")
    )
    return next(requests, "")


def _is(value: object, wanted: str) -> bool:
    return str(value).lower() == wanted
