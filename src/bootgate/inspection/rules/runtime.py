"""containerd: its configuration, its CRI, and what it needs to start a sandbox."""

import re
from collections.abc import Iterator

from bootgate.inspection import logs
from bootgate.inspection.case import Case
from bootgate.inspection.catalog import define, rule
from bootgate.inspection.node_evidence import NodeEvidence
from bootgate.inspection.observation import Observation, cause, suspect, symptom

define("""
program-missing, unit 35: The kubelet, kubeadm, containerd, its shim, runc or crictl is absent or
    cannot run.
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


@rule()
def configuration(case: Case) -> Iterator[Observation]:
    for host in case.hosts:
        if (config := host.runtime_config).refused:
            summary = f"containerd cannot read {config.path}: {logs.plain(config.error)}"
            explains = ("runtime-exits", "kubelet-exits", "cri-disabled")
            yield cause("runtime-config-invalid", host, summary, explains=explains, permanent=True)


@rule()
def interface(case: Case) -> Iterator[Observation]:
    for host in case.hosts:
        ready = host.runtime_conditions.get("RuntimeReady", {})
        if ready and not ready["status"]:
            summary = f"the runtime says that it is not ready: {ready.get('message')}"
            yield symptom("runtime-not-answering", host, summary)
        error = host.gap("cri/info.json")
        silent = not (host.has("cri/containers.json") or host.has("cri/sandboxes.json"))
        # crictl has its own deadline. If it did not even get to say so, the machine was starved.
        if re.search("level=fatal|FATA", error) and silent and host.running_for("containerd") > 3:
            yield _silent(host, logs.plain(error.splitlines()[-1]))


@rule()
def programs(case: Case) -> Iterator[Observation]:
    for host in case.hosts:
        for name in host.runtime_config.programs:
            if host.facts.get(f"program.{name}") == "":
                summary = f"{name} is not on the PATH, or not executable; no container can start"
                yield cause("program-missing", host, summary, explains=_STARTS, permanent=True)


@rule()
def runc(case: Case) -> Iterator[Observation]:
    for host in case.hosts:
        said = re.search(r"(?m)^runc=(.*)", host.text("versions.txt"))
        if said and host.facts.get("program.runc") and "version" not in said[1]:
            summary = f"runc does not work; `runc --version` says: {said[1] or 'nothing'}"
            yield suspect("program-missing", host, summary, explains=_STARTS, permanent=True)


@rule()
def cgroup_driver(case: Case) -> Iterator[Observation]:
    for host in case.hosts:
        driver, place = host.kubelet_setting("cgroup-driver", "cgroupDriver")
        config = host.runtime_config
        runtimes = config.cgroup_driver
        if host.kubelet_config and (driver or "cgroupfs") != runtimes:
            # Only a suspect: a newer kubelet asks the runtime, and cgroup v1 forgives one way.
            refused = any("cgroupsPath" in line for line in host.complaints("kubelet"))
            yield suspect(
                "cgroup-driver-mismatch",
                host,
                f"the kubelet's cgroup driver is {driver or 'cgroupfs'}, and containerd's is "
                f"{runtimes}; they must be the same",
                place,
                config.place(config.runtime_key("options.SystemdCgroup"))
                or f"{config.path}: no SystemdCgroup for the default runtime",
                explains=(*_STARTS, "kubelet-exits", "static-pod-exits", "addon-exits"),
                mentioning=r"cgroup|slice|code (0|137|143)\b",
                permanent=refused,
            )


@rule()
def pause_image(case: Case) -> Iterator[Observation]:
    for host in case.hosts:
        wanted, listed = host.runtime_config.sandbox_image, host.json("cri/images.json")
        if not (wanted and listed):
            continue
        names = [n for each in listed["images"] for n in (*each["repoTags"], *each["repoDigests"])]
        if not any(name.endswith((wanted, f"{wanted}:latest")) for name in names):
            others = ", ".join(name for name in names if "pause" in name) or "no pause image"
            # A host that can pull will do so.
            yield suspect(
                "pause-image-missing",
                host,
                f"containerd's sandbox image {wanted} is not on the node, which has {others}",
                host.runtime_config.place("cri.pinned_images.sandbox"),
                explains=("sandbox-fails", "static-pod-not-started", "pod-not-started"),
                mentioning="sandbox image|has no sandbox|has not started",
                permanent=case.about.provider == "kind",
            )


def _silent(host: NodeEvidence, error: str) -> Observation:
    explains = ("kubelet-exits",)
    if "unknown service" not in error:
        summary = f"containerd runs, and its CRI does not answer: {error}"
        gone = host.running_for("containerd") > 10 and "no such file" in error
        place = host.runtime_config.place("grpc.address")
        evidence = (place, *host.complaints("containerd"))
        return symptom("runtime-not-answering", host, summary, *evidence, permanent=gone)
    failures = [x.text for x in host.journals["containerd"] if "failed to load plugin" in x.text]
    failures = [logs.plain(text) for text in failures if re.search(r"\bcri\b", text)]
    if host.runtime_config.cri_disabled:
        disabled = host.runtime_config.place("disabled_plugins")
        summary = "containerd's CRI plugin is in disabled_plugins, so the kubelet has no runtime"
        return cause(
            "cri-disabled", host, summary, disabled, error, explains=explains, permanent=True
        )
    summary = f"containerd's CRI plugin did not load: {failures[-1] if failures else error}"
    return cause("cri-plugin-failed", host, summary, error, explains=explains, permanent=True)
