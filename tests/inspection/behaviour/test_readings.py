"""Defects that need no unit of their own, read from a folder that stands for a node's root."""

import hashlib
import json
import os
import re
from types import SimpleNamespace

import pytest

from bootgate.core import process
from bootgate.inspection.behaviour import record, survey
from bootgate.inspection.subject import Target, pairs
from bootgate.inspection.subjects import (
    accounts,
    configuration,
    daemons,
    machine,
    permissions,
    programs,
    runtime,
    services,
    sysctls,
)
from bootgate.inspection.subjects.kubelet_settings import KubeletSettings
from bootgate.node import scripts

BUNDLE = "/etc/ssl/certs/ca-certificates.crt"
SCRIPT = "#!/bin/sh\nexit 0\n"
ID = "0123456789abcdef" * 2


class Root:
    def __init__(self, folder):
        self.folder, self.owners = folder, {}
        self.target = Target("node", self)

    def put(self, path, text, *, packaged=False, mode=0o755):
        file = self.folder / path[1:]
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        file.chmod(mode)
        if packaged:
            self.put(
                f"/var/lib/dpkg/info/{file.name}.md5sums", hashlib.md5(text.encode()).hexdigest()
            )

    def run(self, script, *args, **how):
        moved = re.sub(r"/(var/lib|opt/cni|etc/machine-id)", rf"{self.folder}\g<0>", script)
        env = os.environ | {"IMAGE_PATH": f"{self.folder}/usr/sbin"}
        if script != scripts._FIND:
            return process.run(["sh", "-c", moved, "sh", *args], env=env, **how)
        done = process.run(["sh", "-c", script, "sh", *(f"{self.folder}{x}" for x in args)], **how)
        return SimpleNamespace(stdout=done.stdout.replace(str(self.folder), ""))

    def ask(self, _, op, args, name=""):
        places = (each.removesuffix(survey.BELOW)[1:] for each in args)
        found = [path for each in places if each for path in self.folder.glob(each)]
        found += [below for each in found if name for below in each.rglob("*")]
        return {
            (path := f"/{each.relative_to(self.folder)}"): {
                "text": each.read_text() if name else "",
                "public": True,
                "mode": each.stat().st_mode & 0o777 if name else 0o755,
                "capabilities": 0,
                "owner": self.owners.get(path, "root:root"),
            }
            for each in found
            if op == "survey" and (each.is_file() or not name)
        }

    def settings(self):
        files = configuration._files(self.target).items()
        return {name for path, file in files for name in configuration.settings(path, file)}


@pytest.fixture
def root(tmp_path, monkeypatch):
    made = Root(tmp_path)
    made.put("/var/lib/dpkg/status", "Package: dpkg\n")
    monkeypatch.setattr(survey, "ask", made.ask)
    monkeypatch.setattr(runtime, "whole_config", lambda _: SimpleNamespace(settings={}))
    monkeypatch.setattr(services, "read", lambda _: {})
    return made


@pytest.mark.parametrize(
    "path",
    [
        "/usr/lib/systemd/network/99-default.link",
        "/usr/lib/systemd/system/scope.d/limits",
        "/usr/lib/systemd/system/kubepods.slice",
        "/usr/lib/systemd/system-shutdown/wipe",
        "/usr/local/sbin/iptables",
        "/usr/sbin/runc",
        "/opt/cni/bin/portmap",
        "/etc/rc2.d/S01tune",
        "/usr/lib/systemd/system/systemd-sysctl.service",
    ],
)
def test_a_file_counts_unless_it_is_as_its_package_brought_it(root, path):
    path += ".conf" * ("scope.d" in path)
    root.put(path, SCRIPT, packaged=True)
    assert not root.settings()

    root.put(path, SCRIPT.replace("0", "1"))
    assert root.settings() == {path}


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("/etc/cloud/cloud.cfg.d/99-disable-cloud-init-network.cfg", "network: {config: disabled}"),
        ("/etc/cloud/cloud.cfg", "bootcmd:\n  - swapon -a"),
        ("/var/lib/cloud/scripts/per-boot/tidy", SCRIPT),
        ("/etc/default/grub.d/50-site.cfg", 'GRUB_CMDLINE_LINUX="cgroup_disable=memory"'),
        ("/etc/systemd/system-preset/10-site.preset", "enable firewalld.service"),
        ("/etc/systemd/system/multi-user.target.d/site.conf", "[Unit]\nJobTimeoutAction=reboot"),
        ("/etc/systemd/system/site.target", "[Unit]\nJobTimeoutAction=reboot"),
        ("/etc/systemd/system/getty@tty1.service.d/a.conf", "[Service]\nExecStart=agetty -a root"),
    ],
)
def test_what_a_machine_boots_by_counts(root, path, text):
    root.put(path, text)

    assert {name.partition(":")[0] for name in root.settings()} == {path}


@pytest.mark.parametrize("line", ["password: swordfish", "plain_text_passwd: swordfish"])
def test_a_password_for_cloud_init_is_not_shown(line):
    file = {"text": line, "public": True}

    [value] = configuration.settings("/etc/cloud/cloud.cfg", file).values()

    assert "swordfish" not in value


def test_an_empty_file_counts_where_it_has_an_effect(root):
    hiding = ["systemd/network/99-default.link", "tmpfiles.d/tmp.conf", "modprobe.d/a.conf"]
    hiding += ["systemd/system/network-online.target"]
    for name in (*hiding, "tmpfiles.d/edited.conf"):
        root.put(f"/usr/lib/{name}", "a setting\n")
    for name in (*hiding[1::2], "tmpfiles.d/alone.conf", "cloud/cloud-init.disabled"):
        root.put(f"/etc/{name}", "")
    root.put(f"/etc/{hiding[2]}", "# None of it.\n\n")
    root.put("/etc/tmpfiles.d/edited.conf", "another setting\n")
    (root.folder / "etc/systemd/network").mkdir(parents=True)
    (root.folder / "etc" / hiding[0]).symlink_to("/dev/null")
    script = re.sub("/etc|/usr/lib", rf"{root.folder}\g<0>", configuration._EMPTY)

    found = pairs(root.target.output(script).replace(f"{root.folder}/etc/", ""))

    assert found == dict.fromkeys(hiding, "masked") | {"cloud/cloud-init.disabled": "present"}


def test_rc_local_counts_with_the_scripts_that_it_runs(root):
    root.put("/etc/rc.local", "#!/bin/sh\n/usr/local/bin/seed-images &\n")
    root.put("/usr/local/bin/seed-images", SCRIPT)
    root.put("/usr/local/bin/unused", SCRIPT)

    assert root.settings() == {"/etc/rc.local", "/usr/local/bin/seed-images"}


@pytest.mark.parametrize(
    ("call", "path"),
    [
        ("flock -n /run/seed.lock seed-images", "/usr/local/bin/seed-images"),
        ('sh -c "seed-images; true"', "/usr/local/sbin/seed-images"),
        ("PATH=/opt/site/bin:$PATH\nseed-images", "/opt/site/bin/seed-images"),
        ("cd /opt/site/ && ./seed.sh", "/opt/site/seed.sh"),
        ("HOME=/opt/site\n$HOME/seed.sh", "/opt/site/seed.sh"),
        ('. "$(dirname "$0")/seed.sh"', "/etc/seed.sh"),
    ],
)
def test_a_script_counts_when_it_is_called_without_its_path(root, call, path):
    root.put("/etc/rc.local", f"#!/bin/sh\n# unused\n{call}\nls /var/unused unused.log\n")
    root.put(path, SCRIPT)
    root.put(f"{path.rpartition('/')[0]}/unused", SCRIPT)

    assert root.settings() == {"/etc/rc.local", path}


@pytest.mark.parametrize(
    ("call", "path", "mode"),
    [
        ("flock /run/prune.lock prune", "/usr/local/bin/prune", 0o755),
        ("cd /srv/site && sh prune", "/srv/site/prune", 0o644),
        ("/home/ops/prune.sh", "/home/ops/prune.sh", 0o755),
        ('DIR=/opt/site\n. "$DIR/functions"', "/opt/site/functions", 0o644),
        ('source "$(dirname "$0")/site.env"', "/etc/site.env", 0o644),
    ],
)
def test_a_script_counts_without_a_first_line_that_names_its_shell(root, call, path, mode):
    root.put("/etc/rc.local", f"#!/bin/sh\n{call}\necho timezone\n")
    root.put(path, "KEEP=3\n", mode=mode)
    root.put(f"{path.rpartition('/')[0]}/timezone", "UTC\n", mode=0o644)

    assert root.settings() == {"/etc/rc.local", path}


def test_such_a_script_leads_on_to_what_it_reads(root):
    root.put("/etc/rc.local", "#!/bin/sh\nprune\n")
    root.put("/usr/local/bin/prune", "xargs rm </opt/site/stale\n")
    root.put("/opt/site/stale", "old/one\nold two\n", mode=0o644)

    assert root.settings() == {"/etc/rc.local", "/usr/local/bin/prune", "/opt/site/stale"}


@pytest.mark.parametrize(
    ("line", "path"),
    [
        ("date >>/root/boots", "/root/boots"),
        ('hostname > "/etc/node-name"', "/etc/node-name"),
        ("date | tee -a /opt/site/history", "/opt/site/history"),
        ("LOG=/opt/site/boot.log", "/opt/site/boot.log"),
    ],
)
def test_what_a_script_writes_on_a_machine_is_no_setting(root, line, path):
    root.put("/etc/rc.local", f"#!/bin/sh\n{line}\n")
    root.put(path, "Sat Jan 2\n", mode=0o644)

    assert root.settings() == {"/etc/rc.local"}


def test_a_backup_counts_only_where_it_is_run(root):
    root.put("/etc/kubernetes/manifests/debug.yaml.bak", "spec:\n  containers: []\n")
    root.put("/etc/kubernetes/manifests/README.md", "Static pods go here.\n")
    root.put("/etc/systemd/network/10-old.network.bak", "[Match]\nName=*\n")

    assert root.settings() == {"/etc/kubernetes/manifests/debug.yaml.bak"}


@pytest.mark.parametrize(
    ("shipped", "trusted", "said"),
    [
        (range(60), range(60), []),
        (range(5, 70), range(5, 70), []),
        (range(0), range(60), []),
        (range(60), range(61), ["added"]),
        (range(60), range(1, 60), ["left-out"]),
        (range(0), range(0), ["only"]),
    ],
)
def test_authorities_count_where_they_differ_from_their_package(root, shipped, trusted, said):
    pem = "-----BEGIN CERTIFICATE-----\nMII\n{}\n-----END CERTIFICATE-----\n".format
    for number in shipped:
        root.put(f"/usr/share/ca-certificates/mozilla/{number}.crt", pem(number))
    root.put(BUNDLE, "".join(map(pem, trusted)))

    assert {*configuration._trust(root.target)} == {f"{BUNDLE}:{each}" for each in said}


def test_a_link_that_a_package_brought_counts_once_it_is_removed(root):
    wants = "/lib/systemd/system/no-such.target.wants"
    root.put("/var/lib/dpkg/info/systemd.list", f"/bin/sh\n{wants}\n{wants}/gone.service\n")
    root.put("/var/lib/bootgate/iptables", "/usr/sbin/iptables-legacy\n")

    assert pairs(root.target.output(configuration._LINKS)) == {
        "/etc/alternatives/iptables": "iptables-legacy",
        f"/usr{wants}/gone.service": "removed",
    }


def test_a_program_or_plugin_that_cannot_run_is_absent(root):
    root.put("/usr/sbin/losetup", SCRIPT)
    root.put("/usr/sbin/mount.nfs", "")
    root.put("/usr/sbin/iscsiadm", SCRIPT, mode=0o644)
    root.put("/opt/cni/bin/ptp", "#!/bin/sh\necho supportedVersions\n")
    root.put("/opt/cni/bin/tuning", "")
    root.put("/opt/cni/bin/install", "#!/bin/sh\necho supportedVersions\n")

    assert root.target.output(programs._FIND).split() == ["losetup", "cni/ptp"]


def test_a_system_folder_that_root_does_not_own_is_recorded(root):
    root.put("/usr/local/bin/crictl", SCRIPT)
    root.owners["/usr/local/bin"] = "1001:1001"

    found = permissions._privileged(json.dumps(permissions._find_privileged(root.target)))

    assert found.values == {"/usr/local/bin": "not owned by root (1001:1001 0755)"}


def test_credentials_that_a_build_left_are_recorded(root):
    left = {"/root/.aws/credentials", "/home/build/.ssh/id_rsa"}
    for path in (*left, "/root/.aws/config"):
        root.put(path, "")
    # Python negates a class with another sign than Go does.
    patterns = [each.replace("[^", "[!") for each in permissions._USED]
    root.put("/root/.ssh/id_rsa.pub", "")

    assert {*root.ask(None, "survey", patterns)} == left | {"/root"}


@pytest.mark.parametrize(
    ("ages", "said"),
    [("99999:7::", []), ("90:7::", ["password-days"]), ("99999:7::1", ["expires"])],
)
def test_an_account_that_will_expire_is_recorded(root, ages, said):
    root.put("/etc/passwd", "root:x:0:0::/root:/bin/sh\n")
    root.put("/etc/shadow", f"root:*:20000:0:{ages}:\n")

    names = {name.removeprefix("root.") for name in accounts._accounts(root.target)["values"]}

    assert names == {"password", "shell", "is-root", *said}


@pytest.mark.parametrize(
    ("own", "of_dbus", "expected"),
    [("", ID, ID), ("uninitialized", ID, ID), (ID, "f" * 32, ID), ("", "", "")],
)
def test_a_machine_without_an_id_takes_that_of_dbus(root, own, of_dbus, expected):
    root.put("/etc/machine-id", own)
    root.put("/var/lib/dbus/machine-id", of_dbus)

    assert pairs(root.target.output(machine._FACTS))["machine-id"] == expected


def test_a_links_sysctl_counts_in_a_file_and_not_in_the_kernel():
    assert not sysctls.parse("net/ipv4/conf/veth1/rp_filter:1")
    assert sysctls._values("net.ipv4.conf.eth0.rp_filter = 1", "=")


@pytest.mark.parametrize("files", [[], ["/etc/default/kubelet"]])
def test_a_provider_id_counts_only_if_a_file_gives_it(files):
    kubelet = KubeletSettings(None)
    kubelet.parsed = {KubeletSettings._configz: {"providerID": "a"}, KubeletSettings._defaults: {}}
    kubelet.files_that_set = lambda _: files

    assert kubelet.area.values == ({"providerID": "set in a file"} if files else {})


def variables_of(tmp_path, monkeypatch, settings, files):
    root, unit = Root(tmp_path), "/etc/systemd/system/containerd.service"
    for path, text in {unit: f"[Service]\n{settings}\n", **files}.items():
        root.put(path, text)
    shown = f"Id=containerd.service\nLoadState=loaded\nUnitFileState=enabled\nFragmentPath={unit}"
    monkeypatch.setattr(survey, "ask", root.ask)
    monkeypatch.setattr(survey, "owners", lambda *_: {})
    monkeypatch.setattr(root.target, "output", lambda _: shown)
    return services.read(root.target)["containerd.service"]["variables"]


def test_an_environment_file_in_var_counts_by_its_names(tmp_path, monkeypatch):
    files = {"/var/lib/site/env": "HTTPS_PROXY=http://proxy.example\nNO_PROXY=\n"}

    found = variables_of(tmp_path, monkeypatch, "EnvironmentFile=/var/lib/site/env", files)

    assert found == {"HTTPS_PROXY": "set", "NO_PROXY": ""}


@pytest.mark.parametrize("later", ["Environment=HTTPS_PROXY=", "EnvironmentFile=/etc/site"])
def test_a_variable_can_be_emptied(tmp_path, monkeypatch, later):
    settings = f"Environment=HTTPS_PROXY=http://proxy.example\n{later}"

    found = variables_of(tmp_path, monkeypatch, settings, {"/etc/site": "HTTPS_PROXY=\nA=b\n"})

    assert found["HTTPS_PROXY"] == ""


@pytest.mark.parametrize(
    "words", ["--label=a --label=b", "--label a --label=b", "-label a -label b"]
)
def test_a_flag_that_is_given_twice_keeps_both_values(words):
    assert daemons._flags(["kubelet", *words.split(), "--fast"]) == {"label": "a b", "fast": "true"}


def test_a_nodes_own_address_is_known_after_an_escape_in_json():
    node = SimpleNamespace(name="worker", addresses=["10.0.0.5"])
    cluster = SimpleNamespace(name="one", nodes=[node])

    general = record._general(cluster, json.dumps("--address\x0010.0.0.5\nworker"))

    assert json.loads(general) == "--address\0<address>\n<node>"
