"""Owners and modes of what Kubernetes and the CNI use, and of what gives away root's rights."""

from bootgate.inspection.behaviour import survey
from bootgate.inspection.subject import Reading, Subject, Target, as_dict
from bootgate.kube.well_known import CONTAINERD_SOCKET
from bootgate.report.behaviour import Area

# By bit, as in capabilities(7).
_CAPABILITIES = """
    CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP LINUX_IMMUTABLE
    NET_BIND_SERVICE NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER SYS_MODULE SYS_RAWIO
    SYS_CHROOT SYS_PTRACE SYS_PACCT SYS_ADMIN SYS_BOOT SYS_NICE SYS_RESOURCE SYS_TIME
    SYS_TTY_CONFIG MKNOD LEASE AUDIT_WRITE AUDIT_CONTROL SETFCAP MAC_OVERRIDE MAC_ADMIN SYSLOG
    WAKE_ALARM BLOCK_SUSPEND AUDIT_READ PERFMON BPF CHECKPOINT_RESTORE
"""
_KUBELET = ("", "/config.yaml", "/pki", "/pki/*.key", "/pki/*-current.pem", "/pods", "/plugins*")
_USED = (
    *(f"/etc/kubernetes{rest}" for rest in ("", "/*.conf", "/pki", "/pki/*", "/pki/etcd/*")),
    *(f"/etc/kubernetes/manifests{rest}" for rest in ("", "/kube-*.yaml", "/etcd.yaml")),
    *(f"/var/lib/kubelet{rest}" for rest in (*_KUBELET, "/device-plugins", "/pod-resources")),
    *(
        f"/etc/cni/net.d{rest}"
        for rest in ("", "/*.conf", "/*.conflist", "/*.json", "/*kubeconfig")
    ),
    *("/opt/cni/bin", "/opt/cni/bin/*", "/var/lib/etcd", "/var/lib/containerd", "/var/log/pods"),
    *("/run/containerd", CONTAINERD_SOCKET, "/etc/containerd", "/etc/containerd/config.toml"),
    *("/etc/default/kubelet", "/etc/systemd/system/kubelet.service.d/10-kubeadm.conf"),
    *("/etc/systemd/system/kubelet.service", "/etc/systemd/system/containerd.service"),
    *(
        f"/usr/{at}/{name}"
        for at in ("*bin", "local/*bin")
        for name in ("kubelet", "containerd", "runc")
    ),
    *("/etc/passwd", "/etc/shadow", "/etc/group", "/etc/sudoers", "/root"),
    *("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"),
    # containerd starts whatever is here.
    "/opt/nri/plugins/*",
    # Credentials that a build may leave behind.
    *(
        f"{home}/{name}"
        for home in ("", "/root", "/home/*")
        for name in (
            *(".aws/credentials", ".azure/*[Tt]oken*", ".config/gcloud/*credentials*", ".netrc"),
            *(".docker/config.json", ".dockercfg", ".git-credentials", ".ssh/id_*[^b]"),
            ".vault-token",
        )
    ),
)
# Whoever owns one of these can choose what root runs. An archive brings its maker's user id.
_ROOTS_OWN = (
    *("/", "/etc", "/opt", "/opt/cni", "/usr", "/usr/lib", "/usr/local", "/var", "/var/lib"),
    *(f"{folder}{rest}" for folder in ("/usr/*bin", "/usr/local/*bin") for rest in ("", "/*")),
    *("/etc/systemd", "/etc/systemd/system", "/etc/systemd/system/*", "/etc/systemd/system/*.d/*"),
)
# What is not the image's: the kernel's, the host's, the harness's and the pods' own.
_NOT_SEARCHED = (
    *("/proc", "/sys", "/dev", "/run", "/tmp", "/var/tmp", "/var/log", "/var/lib/docker"),
    *("/usr/lib/modules", "/lib/modules", "/snap", "io.containerd.*", "pods", "*bootgate*"),
)
_NULL_MODE = 0o666
_OF_PROGRAMS = ("bin", "sbin", "lib", "lib64", "usr", "etc")


def capabilities(bits: int) -> str:
    return ", ".join(name for bit, name in enumerate(_CAPABILITIES.split()) if bits >> bit & 1)


def _modes(text: str) -> Area:
    return Area(values={path: _owner_and_mode(file) for path, file in as_dict(text).items()})


def _privileged(text: str) -> Area:
    values = {path: _privileges(file) for path, file in as_dict(text).items()}
    return Area(values=values, sources={path: [path] for path in values})


def _find_privileged(target: Target) -> object:
    elsewhere = []
    if target.is_canary:
        # Any other folder may be a workload's volume.
        names = target.run("ls -A /").stdout.splitlines()
        elsewhere = [f"/{name}" for name in names if name not in _OF_PROGRAMS]
    system = survey.ask(target, "survey", args=_ROOTS_OWN)
    given_away = {
        path: file
        for path, file in system.items()
        # A masked unit leads to /dev/null, which is the host's.
        if not file["owner"].startswith(("root:", "0:")) and file["mode"] != _NULL_MODE
    }
    return given_away | survey.ask(target, "privileged", args=[*_NOT_SEARCHED, *elsewhere])


class Permissions(Subject):
    modes = Reading("modes.json", lambda node: survey.ask(node, "survey", args=_USED), _modes)
    privileges = Reading("privileged.json", _find_privileged, _privileged)
    IN_BUNDLES = False


def _owner_and_mode(file: survey.File) -> str:
    return f"{file['owner']} {file['mode']:04o}"


def _privileges(file: survey.File) -> str:
    bits = {0o4000: "setuid", 0o2000: "setgid", 0o002: "writable by anyone"}
    held = [said for bit, said in bits.items() if file["mode"] & bit]
    held += filter(None, [capabilities(file["capabilities"])])
    return f"{', '.join(held) or 'not owned by root'} ({_owner_and_mode(file)})"
