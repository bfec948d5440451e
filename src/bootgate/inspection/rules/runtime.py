"""containerd: its configuration, its CRI, and what it needs to start a sandbox."""

import re
from collections.abc import Callable, Iterator

from bootgate.inspection import logs
from bootgate.inspection.diagnosis.case import Case
from bootgate.inspection.rule import Observation, cause, define, node_rule, rule, suspect, symptom
from bootgate.inspection.snapshot import Snapshot
from bootgate.inspection.subjects.files import KUBELET_CONFIG
from bootgate.inspection.subjects.journal import Journal
from bootgate.inspection.subjects.kubelet import Kubelet
from bootgate.inspection.subjects.machine import Machine
from bootgate.inspection.subjects.pods import Pods
from bootgate.inspection.subjects.programs import Programs
from bootgate.inspection.subjects.runtime import Runtime
from bootgate.inspection.subjects.units import Units

define("""
program-missing, unit 35: The kubelet, kubeadm, containerd, its shim or runc is absent or cannot
    run.
    Fix: Install the program, executable and built for this architecture.
runtime-config-invalid, runtime 5: containerd cannot parse its configuration.
    Fix: Fix /etc/containerd/config.toml, and restart containerd.
cri-disabled, runtime 10: The CRI plugin is in `disabled_plugins`.
    Fix: Take cri out of disabled_plugins, and restart containerd.
cri-plugin-failed, runtime 15: containerd runs, and its CRI plugin refused a setting, such as the
    snapshotter.
    Fix: Fix the setting that containerd names, and restart it.
runtime-not-answering, runtime 25: containerd runs, and its socket is missing or silent.
    Fix: Check containerd's socket address and journal; restart it.
cgroup-driver-mismatch, runtime 30: The kubelet and containerd use different cgroup drivers.
    Fix: Use cgroupDriver: systemd and SystemdCgroup = true together.
pause-image-missing, runtime 40: The sandbox image is not on the node, and sandboxes do not start.
    Fix: Preload that image, or point sandbox_image at one that is there.
""")

_STARTS = ("sandbox-fails", "container-not-created")


@node_rule(check="runtime")
def configuration(case: Case, host: Snapshot) -> Iterator[Observation]:
    if (config := host[Runtime].config).refused:
        summary = f"containerd cannot read {config.path}: {logs.plain(config.error)}"
        explains: tuple[str, ...] = ("runtime-exits", "kubelet-exits", "cri-disabled")
        yield cause("runtime-config-invalid", host, summary, explains=explains, permanent=True)
    # A containerd that still answers has not read the file again.
    elif config.cri_disabled and host[Pods].silent:
        summary = f"{config.path} has cri in disabled_plugins, so the kubelet has no runtime"
        place, explains = (config.place("disabled_plugins"), ("kubelet-exits", "cri-plugin-failed"))
        yield cause("cri-disabled", host, summary, place, explains=explains, permanent=True)


@node_rule()
def interface(case: Case, host: Snapshot) -> Iterator[Observation]:
    ready = host[Runtime].conditions.get("RuntimeReady", {})
    if ready and not ready["status"]:
        summary = f"the runtime says that it is not ready: {ready.get('message')}"
        yield symptom("runtime-not-answering", host, summary)
    error = host[Runtime].gap(Runtime.info.name)
    silent = host[Pods].silent
    # crictl has its own deadline. If it did not even get to say so, the machine was starved.
    if (
        re.search("level=fatal|FATA", error)
        and silent
        and host[Units].running_for("containerd") > 3
    ):
        yield _silent(host, logs.plain(error.splitlines()[-1]))


@node_rule(check="programs")
def programs(case: Case, host: Snapshot) -> Iterator[Observation]:
    """Once the node runs, the rules for units speak of the two daemons."""
    answers = host[Programs].answers
    for name in answers if case.about.before_boot else host[Runtime].config.programs:
        if host[Machine].facts.get(f"program.{name}") == "":
            summary = f"{name} is not on the PATH, or not executable"
            yield cause("program-missing", host, summary, explains=_STARTS, permanent=True)
        elif name in answers and not answers[name].works:
            summary = f"{name} is missing or does not run: {answers[name].said}"
            observation = cause if case.about.before_boot else suspect
            yield observation("program-missing", host, summary, explains=_STARTS, permanent=True)


@rule(check="runtime", only_before_boot=True)
def kubeadms_cgroup_driver(case: Case) -> Iterator[Observation]:
    """kubeadm gives the kubelet systemd's, unless someone chooses or it asks the runtime."""
    minor = int(case.about.kubernetes.split(".")[1])
    for host in case.hosts if minor >= 24 and "cgroupDriver" not in case.about.chosen else ():
        config = host[Runtime].config
        asks = minor >= 31 and config.settings.get("version", 1) >= 3
        driver, place = host[Kubelet].setting("cgroup-driver", "cgroupDriver")
        # kubeadm replaces this file, if the image has one.
        driver, place = (None, "") if place.startswith(KUBELET_CONFIG) else (driver, place)
        if config.programs and not (asks or config.error or config.cri_disabled):
            yield from _mismatch(host, driver or "systemd", place, cause)


@node_rule(lambda _, host: host[Kubelet].config)
def cgroup_driver(case: Case, host: Snapshot) -> Iterator[Observation]:
    """Only a suspect: a newer kubelet asks the runtime, and cgroup v1 forgives one way."""
    driver, place = host[Kubelet].setting("cgroup-driver", "cgroupDriver")
    yield from _mismatch(host, driver or "cgroupfs", place, suspect)


def _mismatch(
    host: Snapshot, driver: str, place: str, observation: Callable[..., Observation]
) -> Iterator[Observation]:
    config = host[Runtime].config
    if driver != config.cgroup_driver:
        yield observation(
            "cgroup-driver-mismatch",
            host,
            f"the kubelet's cgroup driver is {driver}, and containerd's is "
            f"{config.cgroup_driver}; they must be the same",
            place,
            config.place(config.runtime_key("options.SystemdCgroup"))
            or f"{config.path}: no SystemdCgroup for the default runtime",
            explains=(*_STARTS, "kubelet-exits", "static-pod-exits", "addon-exits"),
            mentioning=r"cgroup|slice|code (0|137|143)\b",
            aside=observation is cause,
            permanent=any("cgroupsPath" in line for line in host[Journal].complaints("kubelet")),
        )


@node_rule(check="images")
def pause_image(case: Case, host: Snapshot) -> Iterator[Observation]:
    wanted = host[Runtime].config.sandbox_image
    if wanted and host[Runtime].lacks_image(wanted):
        others = ", ".join(name for name in host[Runtime].images or () if "pause" in name)
        # A host that can pull will do so.
        yield suspect(
            "pause-image-missing",
            host,
            f"containerd's sandbox image {wanted} is not on the node"
            + f", which has {others}" * bool(others),
            host[Runtime].config.place("cri.pinned_images.sandbox"),
            explains=("sandbox-fails", "static-pod-not-started", "pod-not-started"),
            mentioning="sandbox image|has no sandbox|has not started",
            permanent=case.about.provider == "kind",
        )


@rule(check="images", only_before_boot=True)
def proxy_image(case: Case) -> Iterator[Observation]:
    wanted = case.about.kube_proxy_mode != "none" and "imageRepository" not in case.about.chosen
    for host in case.hosts if wanted else ():
        if host[Runtime].lacks_image("kube-proxy"):
            yield suspect("image-missing", host, "kube-proxy is not preloaded")


def _silent(host: Snapshot, error: str) -> Observation:
    explains = ("kubelet-exits",)
    if "unknown service" not in error:
        summary = f"containerd runs, and its CRI does not answer: {error}"
        gone = host[Units].running_for("containerd") > 10 and "no such file" in error
        place = host[Runtime].config.place("grpc.address")
        evidence = (place, *host[Journal].complaints("containerd"))
        return symptom("runtime-not-answering", host, summary, *evidence, permanent=gone)
    failures = [
        x.text for x in host[Journal].lines["containerd"] if "failed to load plugin" in x.text
    ]
    failures = [logs.plain(text) for text in failures if re.search(r"\bcri\b", text)]
    summary = f"containerd's CRI plugin did not load: {failures[-1] if failures else error}"
    return cause("cri-plugin-failed", host, summary, error, explains=explains, permanent=True)
