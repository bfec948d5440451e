"""Findings that take a few changes to a healthy cluster's recording, or a symptom beside them."""

import copy
import json
import re

import pytest
import recordings

from bootgate.core.failure import Failure
from bootgate.inspection import diagnose
from bootgate.inspection.diagnosis.case import DNS, Case

NODE, LEADER = "bootgate-lab-worker", "bootgate-lab-control-plane"
WORKER, PLANE = f"nodes/{NODE}/", f"nodes/{LEADER}/"
MANIFESTS = "/etc/kubernetes/manifests"
NOW = 1798187071
COREDNS = "coredns-7fc8d48fc8-5q8cz", "36aade6f-f315-440b-a297-1b2370d6464c"
SANDBOX = "d6acd928e30b3a2987413cf0421e70d23d6495b01706cdc7c41accdca426fb0c"
LONG_AGO = "2026-12-25T08:00:00Z"


def sub(path, pattern, replacement):
    def change(bundle):
        bundle.files[path], count = re.subn(pattern, replacement, bundle.files[path])
        assert count, pattern

    return change


def add(path, text):
    return lambda bundle: bundle.files.update({path: bundle.files.get(path, "") + text})


def edit(path, change):
    return lambda bundle: recordings.edit_json(bundle, path, change)


def lose(*starts):
    def change(bundle):
        bundle.files = {p: text for p, text in bundle.files.items() if not p.startswith(starts)}

    return change


def about(**fields):
    return lambda bundle: vars(bundle.about).update(fields)


def gap(path, why):
    return lambda bundle: bundle.about.gaps.update({path: why})


def probes(**seen):
    return lambda bundle: bundle.files.update({"probes.json": json.dumps(seen)})


def lost(what, **more):
    tried = {"what": what, "from": NODE, "to": NODE, "address": "", "error": "i/o timeout"}
    return probes(traffic=[tried], **more)


def unstarted(*events):
    item = {"spec": {"nodeName": NODE}, "status": {}}
    pod = {"node": NODE, "name": "p", "error": "no", "addresses": [], "object": item}
    return probes(pods=[pod | {"events": events}])


def named(items, name):
    return next(each for each in items if each["metadata"]["name"].startswith(name))


def worker(change):
    return edit("api/nodes.json", lambda nodes: change(named(nodes, NODE)))


def ready(item, **fields):
    next(c for c in item["status"]["conditions"] if c["type"] == "Ready").update(fields)


def without_pods(start):
    def change(pods):
        pods[:] = [pod for pod in pods if not pod["metadata"]["name"].startswith(start)]

    return edit("api/pods.json", change)


def said(unit, text, *ago):
    return add(f"{WORKER}journal/{unit}.log", "".join(f"{NOW - s}.0 {text}\n" for s in ago))


def unit_is(name, active, state):
    pattern = rf"(?s)(Id={name}.service.*?ActiveState=)active(.*?SubState=)running"
    return sub(WORKER + "units.txt", pattern, rf"\g<1>{active}\g<2>{state}")


def static_pod_fails(step):
    """A pod of the site's, which has no sandbox."""
    pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: web}\nspec: {containers: [{name: a}]}\n"
    return [
        add(f"{WORKER}files{MANIFESTS}/web.yaml", pod),
        add(WORKER + "listing.txt", f"f 80 644 {NOW - 60} {MANIFESTS}/web.yaml\n"),
        said("kubelet", f"kubelet[1]: {step}", 20, 5),
    ]


def sync_error(error):
    return f'"Error syncing pod, skipping" err="{error}" pod="default/web-{NODE}" podUID="ab12"'


def crashing_test_pod(listed):
    labels = {"name": "app", "namespace": "bootgate-000000", "uid": "u"}
    listed["containers"].append(
        {
            "id": "c",
            "metadata": {"name": "main"},
            "labels": {f"io.kubernetes.pod.{key}": value for key, value in labels.items()},
            "state": "CONTAINER_EXITED",
            "createdAt": "1",
            "status": {"exitCode": 1},
        }
    )


# The first finding, what it must say, and the changes.
CASES = [
    ("node-unreachable", "is off", lose(WORKER), gap(WORKER + "facts.txt", "it is off")),
    (
        *("folder-read-only", "/var/lib/cni"),
        add(WORKER + "mountinfo.txt", "9 1 0:9 / /var/lib/cni ro,relatime - tmpfs - -\n"),
        unstarted({"reason": "FailedCreatePodSandBox", "message": "read-only file system"}),
    ),
    (
        *("folder-locked", "/var/lib/kubelet takes no writes"),
        said("kubelet", "kubelet[1]: open /var/lib/kubelet/.263: operation not permitted", 9, 3),
        about(failed=Failure("pod-starts")),
        unstarted({"reason": "Failed", "message": "operation not permitted"}),
    ),
    (
        *("folder-noexec", "/var/lib/kubelet is mounted noexec"),
        add(WORKER + "mountinfo.txt", "9 1 0:9 / /var/lib/kubelet rw,noexec - ext4 - -\n"),
        about(failed=Failure("files", seen="fork/exec /data/script: permission denied")),
    ),
    (
        "unit-failed",
        "agent.service",
        about(failed=Failure("unit-runs", (NODE,), units=("agent.service",))),
    ),
    (
        "job-interferes",
        "/etc/cron.d/tidy:2",
        about(failed=Failure("logs", (NODE,), job="/etc/cron.d/tidy:2")),
    ),
    (
        *("job-interferes", "harden.service"),
        about(failed=Failure("traffic", (NODE,), job="harden.service")),
        sub(WORKER + "sysctls.txt", "eth0/forwarding:1", "eth0/forwarding:0"),
    ),
    (
        "job-cannot-run",
        "renew.service",
        about(failed=Failure("job-runs", (NODE,), seen="renew.service")),
    ),
    (
        *("unit-not-running", "does not start it again"),
        unit_is("kubelet", "failed", "failed"),
        sub(WORKER + "units.txt", "ExecMainStatus=0", "ExecMainStatus=9"),
    ),
    (
        *("cni-link-managed", "flannel.1, by /etc/systemd/network/all.network"),
        add(
            WORKER + "net/managed.txt",
            "flannel.1 systemd-networkd /etc/systemd/network/all.network\n",
        ),
        sub(WORKER + "net/routes.json", r'.*"gateway":"10.244.*\n', ""),
    ),
    ("unit-limited", "11 of the 12", sub(WORKER + "units.txt", "TasksMax=28903", "TasksMax=12")),
    ("unit-not-running", "kubelet.service", unit_is("kubelet", "inactive", "dead")),
    (
        *("runtime-exits", "no space"),
        unit_is("containerd", "failed", "failed"),
        said("containerd", "containerd[1]: containerd: no space for the index", 3),
        said("containerd", "systemd[1]: containerd.service: Failed with result 'exit-code'.", 2),
    ),
    (
        *("runtime-config-invalid", "line 3"),
        gap(WORKER + "containerd-config.toml", "failed to load TOML: line 3"),
    ),
    (
        *("runtime-not-answering", "busy"),
        edit(
            WORKER + "cri/info.json",
            lambda info: info["status"]["conditions"][0].update(status=False, message="busy"),
        ),
    ),
    (
        *("runtime-endpoint-wrong", "/etc/default/kubelet:1"),
        lose(WORKER + "files/etc/default/kubelet"),
        add(WORKER + "files/etc/default/kubelet", "X=--container-runtime-endpoint=/run/crio.sock"),
        sub(
            WORKER + "processes.txt",
            "--node-labels=",
            "--container-runtime-endpoint=/run/crio.sock",
        ),
        *static_pod_fails("nothing"),
    ),
    ("static-pod-not-started", "web.yaml", *static_pod_fails("nothing")),
    (
        *("image-missing", "not present"),
        *static_pod_fails(
            sync_error(
                r"failed to \"StartContainer\" for \"a\" with ErrImageNeverPull: not present"
            )
        ),
        sub(WORKER + "processes.txt", " 37 /usr/bin/kubelet", " 22 /usr/bin/kubelet"),
    ),
    (
        *("volume-not-mounted", "type check failed"),
        *static_pod_fails(
            f'MountVolume.SetUp failed for volume "v" x pod "web-{NODE}" (UID: "ab12") : '
            "hostPath type check failed"
        ),
        sub(WORKER + "processes.txt", " 37 /usr/bin/kubelet", " 22 /usr/bin/kubelet"),
    ),
    ("pod-not-started", "has not taken it up", unstarted()),
    (
        *("pod-network-fails", "no luck"),
        unstarted({"reason": "FailedCreatePodSandBox", "message": "setup network: no luck"}),
    ),
    (
        *("pod-crashes", "starting | no licence"),
        about(failed=Failure("pod-starts", pods=("app",))),
        edit(WORKER + "cri/containers.json", crashing_test_pod),
        add(
            WORKER + "logs/bootgate-000000_app_u/main/0.log",
            f"{LONG_AGO} stdout F starting\n{LONG_AGO} stderr F no licence\n",
        ),
    ),
    (
        *("proxy-in-the-way", "proxy.conf:2"),
        about(failed=Failure(seen="proxyconnect tcp: i/o timeout")),
        add(WORKER + "daemons.txt", "containerd.env.HTTPS_PROXY=http://proxy:3128\n"),
        sub(WORKER + "units.txt", "DropInPaths=\n", "DropInPaths=/etc/proxy.conf\n"),
        add(WORKER + "files/etc/proxy.conf", "[Service]\nEnvironment=HTTPS_PROXY=http://proxy\n"),
    ),
    (
        *("feature-not-started", "/etc/default/kubelet:"),
        about(failed=Failure("features", (NODE,), seen="Failed to start node shutdown manager")),
        add(WORKER + "files/etc/default/kubelet", "\nX=--shutdown-grace-period=30s\n"),
    ),
    (
        *("pod-logs-deleted", "0.log"),
        about(failed=Failure("logs")),
        add(WORKER + "daemons.txt", "containerd.deleted-logs=/var/log/pods/a/b/0.log\n"),
    ),
    (
        "static-pod-runs-twice",
        "web",
        about(failed=Failure("one-copy", (NODE,), ("web",), seen="web start, web overlap")),
    ),
    (
        *("static-pod-deadlock", "->"),
        sub("api/readyz.json", '"status":200', '"status":0'),
        sub(PLANE + "cri/containers.json", '"name":"kube-apiserver"', '"name":"gone"'),
        sub(PLANE + "listing.txt", r"\S+( \S+/kube-apiserver.yaml)", rf"{NOW - 30}\1"),
        add(PLANE + "journal/kubelet.log", f"{NOW - 2}.0 kubelet[1]: Unable to register node\n"),
    ),
    (
        *("api-endpoint-wrong", "172.18.9.9"),
        sub(
            f"{PLANE}files{MANIFESTS}/kube-apiserver.yaml",
            r"(advertise-address=)\S+",
            r"\g<1>172.18.9.9",
        ),
        sub("api/pods.json", r"(advertise-address=)[\d.]+", r"\g<1>172.18.9.9"),
        sub("api/endpointslices.json", r"172\.18\.0\.3", "172.18.9.9"),
    ),
    (
        "api-not-ready",
        "etcd",
        sub("api/readyz.json", '200,"text":"ok"', '500,"text":"etcd failed"'),
    ),
    ("endpoints-not-published", "no endpoints", lost("pod to Service", endpoints=[])),
    (
        *("controller-disabled", "-endpointslice"),
        sub(
            f"{PLANE}files{MANIFESTS}/kube-controller-manager.yaml",
            r"controllers=\*",
            r"\g<0>,-endpointslice",
        ),
        sub("api/pods.json", r"controllers=\*", r"\g<0>,-endpointslice"),
        lost("pod to Service", endpoints=[]),
    ),
    (
        *("node-tainted", "site:NoSchedule"),
        worker(lambda node: node["spec"].update(taints=[{"key": "site", "effect": "NoSchedule"}])),
    ),
    (
        "node-not-registered",
        "no such node",
        edit("api/nodes.json", lambda n: n.remove(named(n, NODE))),
    ),
    ("node-silent", "silent", worker(lambda node: ready(node, status="Unknown"))),
    ("node-not-ready", "PLEG", worker(lambda node: ready(node, status="False", message="PLEG"))),
    (
        *("kubelet-unreachable", ":10250"),
        sub(PLANE + "connections.json", r'(0\.2:10250","error":")', r"\1dial tcp: refused"),
    ),
    (
        *("range-overlap", "Service range"),
        about(service_subnet="172.18.0.0/16"),
        lost("pod to Service"),
    ),
    ("cni-config-foreign", "before any CNI", about(stage="no-cni", goal="no-cni")),
    (
        *("cni-config-not-loaded", "has not loaded"),
        edit(WORKER + "cri/info.json", lambda i: i["status"]["conditions"][1].update(status=False)),
    ),
    (
        *("cni-config-changed", "ConfigMap"),
        sub(
            WORKER + "files/etc/cni/net.d/10-flannel.conflist", r'(hairpinMode": *)true', r"\1false"
        ),
        lost("pod to its own Service"),
    ),
    (
        *("workload-excluded", "nodeSelector"),
        without_pods("kube-proxy"),
        edit(
            "api/daemonsets.json",
            lambda sets: named(sets, "kube-proxy")["spec"]["template"]["spec"].update(
                nodeSelector={"site": "a"}
            ),
        ),
    ),
    ("workload-has-no-pod", "coredns", without_pods("coredns")),
    (
        "pod-unschedulable",
        "Insufficient cpu",
        edit(
            "api/pods.json",
            lambda pods: named(pods, COREDNS[0]).update(
                spec={},
                status={"conditions": [{"type": "PodScheduled", "message": "Insufficient cpu"}]},
            ),
        ),
    ),
    (
        *("pod-not-ready", COREDNS[0]),
        edit(
            "api/pods.json",
            lambda p: ready(named(p, COREDNS[0]), status="False", lastTransitionTime=LONG_AGO),
        ),
    ),
    (
        *("cni-plugin-hangs", "/opt/cni/bin/bridge"),
        add(WORKER + "later/processes.txt", "9 1 S 30 /opt/cni/bin/bridge\n"),
        unstarted(),
    ),
    (
        *("cni-plugin-differs", "differs between nodes"),
        sub(WORKER + "plugins.txt", r"bridge 0 \d+", "bridge 0 1"),
        unstarted(),
    ),
    (
        *("addresses-leaked", "248 of the 253"),
        add(
            WORKER + "listing.txt",
            "".join(f"f 70 644 1 /var/lib/cni/networks/cbr0/10.244.1.{n}\n" for n in range(4, 252)),
        ),
    ),
    ("address-out-of-range", "10.244.9.3", sub("api/pods.json", r"10\.244\.1\.3", "10.244.9.3")),
    ("address-duplicated", "10.244.1.2", sub("api/pods.json", r"10\.244\.1\.3", "10.244.1.2")),
    (
        *("address-stale", "10.244.1.9"),
        sub(WORKER + "cri/sandboxes.json", "1798187057122767950", "1798187007122767950"),
        add(WORKER + "net/pods.txt", f"{SANDBOX} seen eth0 inet 10.244.1.9/24 default via x .\n"),
    ),
    (
        *("neighbour-wrong", "02:00"),
        sub(
            WORKER + "net/neighbours.json",
            r'02:42(:ac:12:00:03","state":\[")\w+',
            r"02:00\1PERMANENT",
        ),
        lost("node to pod"),
    ),
    (
        *("traffic-shaped", "netem"),
        add(WORKER + "net/queues.txt", "qdisc netem 8001: dev eth0 root limit 1000 loss 100%\n"),
        lost("node to pod"),
    ),
    ("pod-unreachable", "node to pod", lost("node to pod")),
    ("service-unreachable", "API Service", lost("pod to API Service")),
    (
        *("firewall-diverts", "REDIRECT"),
        add(WORKER + "later/firewall/iptables-legacy.txt", "*nat\n[9:90] -A OUTPUT -j REDIRECT\n"),
        lost("node to pod"),
    ),
    (
        "conntrack-full",
        "99999999",
        sub(WORKER + "sysctls.txt", r"conntrack_count:\d+", "conntrack_count:99999999"),
    ),
    (
        *("sysctl-suspect", "50-kubernetes.conf:"),
        sub(WORKER + "sysctls.txt", r"default_ttl:\d+", "default_ttl:1"),
        add(WORKER + "files/etc/sysctl.d/50-kubernetes.conf", "net.ipv4.ip_default_ttl = 1\n"),
        lost("node to pod"),
    ),
    ("policy-not-enforced", "still answers", probes(policy=[{"node": NODE, "answered": True}])),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_it_is_named_first(case):
    id_, words, *changes = case
    bundle = recordings.load("healthy-kind-flannel")
    del bundle.files["probes.json"]
    for change in changes:
        change(bundle)

    first, *_ = diagnose(bundle)

    assert first.id == id_
    assert words in " ".join((first.summary, *first.evidence))


def test_a_kubelet_drop_in_wins_over_the_file_and_a_flag_over_both():
    bundle = recordings.load("healthy-kind-flannel")
    sub(WORKER + "processes.txt", "--node-labels=", "--config-dir=/etc/site")(bundle)
    add(WORKER + "files/etc/site/10-a.conf", "staticPodPath: /first\n")(bundle)
    add(WORKER + "files/etc/site/20-b.conf", "# Later.\nstaticPodPath: /second\n")(bundle)
    assert diagnose(bundle)[0].evidence[0] == "/etc/site/20-b.conf:2: staticPodPath: /second"

    sub(WORKER + "processes.txt", "--config-dir=", "--pod-manifest-path=/third --config-dir=")(
        bundle
    )
    assert "/third" in diagnose(bundle)[0].summary


@pytest.mark.parametrize(("mode", "found"), [("iptables", ["permission-missing"]), ("none", [])])
def test_kube_proxy_needs_its_rights_only_where_it_is_installed(mode, found):
    bundle = recordings.load("healthy-kind-flannel")
    sub("api/permissions.json", r'(:kube-proxy",.*?"allowed":)true', r"\1false")(bundle)
    bundle.about.kube_proxy_mode = mode
    assert [each.id for each in diagnose(bundle)] == found


@pytest.mark.parametrize(
    ("logged", "first"),
    [
        ("open /etc/agent: no such file", "pod-not-ready"),
        (
            'forbidden: User "{user}" cannot get resource "secrets"',
            "pod-not-ready",
        ),
        (
            'forbidden: User "{user}" cannot list resource "nodes"',
            "permission-missing",
        ),
    ],
)
def test_workload_of_the_users_lacks_a_right_only_if_it_says_so(logged, first):
    bundle = recordings.load("healthy-kind-flannel")
    user = "system:serviceaccount:kube-system:agent"
    review = {"user": user, "verb": "list", "resource": "nodes", "allowed": False}
    event = {
        "involvedObject": {"name": COREDNS[0]},
        "reason": "Unhealthy",
        "message": logged.format(user=user),
    }
    edit("api/permissions.json", lambda reviews: reviews.append(review))(bundle)
    edit("api/events.json", lambda events: events.append(event))(bundle)
    edit(
        "api/pods.json",
        lambda p: ready(named(p, COREDNS[0]), status="False", lastTransitionTime=LONG_AGO),
    )(bundle)

    assert diagnose(bundle)[0].id == first


@pytest.mark.parametrize(
    ("wanted", "line", "blamed"),
    [
        ("pod-stays", "pkill -f kubelet", True),
        ("pod-stays", "pgrep -f /var/lib/kubelet | xargs kill -9", True),
        ("pod-stays", "kill $(cat /run/agent.pid)", False),
        ("pod-stays", "pkill -HUP containerd", False),
        ("pod-stays", "ExecStop=/usr/bin/crictl stop agent", False),
        ("logs", "find /var/log -mtime +3 -delete", True),
        ("logs", "find /var/log -size +1G", False),
        ("logs", "d /var/log/pods 0755 root root 7d", True),
        ("logs", "d /var/log 0750 root root -", False),
        ("traffic", "find /var/log -mtime +3 -delete", False),
    ],
)
def test_job_is_blamed_only_for_what_it_does_and_what_failed(wanted, line, blamed):
    bundle = recordings.load("healthy-kind-flannel")
    add(WORKER + "site/etc/cron.hourly/job", f"{line}\n")(bundle)
    about(failed=Failure(wanted))(bundle)

    assert diagnose(bundle)[0].id == ("job-interferes" if blamed else "unknown")


def test_an_unpinned_pause_image_is_followed_to_its_setting():
    bundle = recordings.load("healthy-kind-flannel")
    seen = Failure("pause-image", (NODE,), seen="the runtime does not report it as pinned")
    about(failed=seen)(bundle)
    first, *_ = diagnose(bundle)
    assert (first.id, first.node) == ("pause-image-unpinned", NODE)
    assert "/etc/containerd/config.toml:" in first.summary


@pytest.mark.parametrize("phase", ["Failed", "Succeeded"])
def test_pod_that_a_shutdown_has_ended_is_no_fault_beside_its_replacement(phase):
    def keep_an_ended_pod(pods):
        ended = copy.deepcopy(named(pods, COREDNS[0]))
        ended["metadata"].update(name="coredns-7fc8d48fc8-ended", uid="ended")
        ended["status"].update(phase=phase, reason="Terminated")
        ready(ended, status="False", lastTransitionTime=LONG_AGO)
        pods.append(ended)

    bundle = recordings.load("healthy-kind-flannel")
    edit("api/pods.json", keep_an_ended_pod)(bundle)
    # It would be blamed for a pod that is not ready, and end every wait.
    policy = {"metadata": {"name": "allow-dns", "namespace": "kube-system"}, "spec": {}}
    bundle.files["api/networkpolicies.json"] = json.dumps([policy])

    assert diagnose(bundle) == []


@pytest.mark.parametrize(("mode", "found"), [("ro", []), ("rw", ["disk-full"])])
def test_root_without_room_is_full_only_if_it_takes_writes(mode, found):
    bundle = recordings.load("healthy-kind-flannel")
    sub(WORKER + "disks.txt", r"overlay +264.*", "composefs 5940 5940 0 100% /")(bundle)
    bundle.files[WORKER + "mountinfo.txt"] = (
        f"1 0 0:1 / / {mode} shared:1 - overlay - -\n2 1 8:4 / /var rw shared:2 - xfs - -\n"
    )

    assert [each.id for each in diagnose(bundle)] == found


@pytest.mark.parametrize(
    "terms",
    [
        [("k8s-app", "In", ["kube-dns", "other"])],
        [("pod-template-hash", "Exists", None), ("k8s-app", "NotIn", ["kube-proxy"])],
        [("k8s-app", "Exists", None), ("pod-template-generation", "DoesNotExist", None)],
    ],
)
def test_workload_that_selects_by_expressions_has_only_its_own_pods(terms):
    bundle = recordings.load("healthy-kind-flannel")
    own = Case(bundle).pods_of(DNS)
    listed = [{"key": k, "operator": o} | ({"values": v} if v else {}) for k, o, v in terms]
    selector = {"matchExpressions": listed}
    edit("api/deployments.json", lambda x: named(x, "coredns")["spec"].update(selector=selector))(
        bundle
    )

    assert own
    assert Case(bundle).pods_of(DNS) == own


@pytest.mark.parametrize(
    ("servers", "listening", "wrong"),
    [
        ("https://172.18.0.2:2379", "https://0.0.0.0:2379", False),
        ("https://[::1]:2379", "https://[::]:2379", False),
        ("REDACTED", "https://127.0.0.1:2379", False),
        ("https://127.0.0.1:2379", "REDACTED", False),
        ("https://172.18.0.2:2378", "https://0.0.0.0:2379", True),
        ("https://172.18.9.9:2379", "https://127.0.0.1:2379", True),
    ],
)
def test_etcd_is_looked_for_in_the_wrong_place_only_if_that_is_sure(servers, listening, wrong):
    bundle, folder = recordings.load("healthy-kind-flannel"), f"{PLANE}files{MANIFESTS}"
    sub(f"{folder}/kube-apiserver.yaml", r"(?<=--etcd-servers=)\S+", servers)(bundle)
    sub(f"{folder}/etcd.yaml", r"(?<=--listen-client-urls=)\S+", listening)(bundle)

    assert ("etcd-endpoint-wrong" in [each.id for each in diagnose(bundle)]) == wrong
