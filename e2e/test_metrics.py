"""What autoscalers, dashboards and the kubelet's own evictions go by."""

import functools

import pytest
from apps import apps, residents

from bootgate.testing import Condition, Seen, converge, each, sparingly, with_port

pytestmark = pytest.mark.overlap
# The kubelet looks at a container every 10 to 20 s, and a rate takes two looks.
GATHERED = 90
OF_NODE = (
    "cpu.usageCoreNanoSeconds",
    "memory.workingSetBytes",
    "memory.availableBytes",
    "fs.capacityBytes",
    "runtime.imageFs.capacityBytes",
)
OF_POD = ("cpu.usageCoreNanoSeconds", "memory.workingSetBytes")
OF_CONTAINER = (*OF_POD, "rootfs.capacityBytes", "logs.usedBytes")
SERIES = ("container_cpu_usage_seconds_total", "container_memory_working_set_bytes")


def lacking(what, figures, paths):
    def figure(path):
        return functools.reduce(lambda part, key: (part or {}).get(key), path.split("."), figures)

    return [f"{path} of {what}" for path in paths if not figure(path)]


@pytest.mark.smoke
def test_statistics_cover_the_node_and_each_container(cluster):
    """The kubelet's summary has processor, memory and disk figures, down to the container."""

    def covers(pod):
        def look():
            summary = cluster.api.ask_kubelet(pod.node.name, "stats/summary")
            own = next((p for p in summary["pods"] or [] if p["podRef"]["name"] == pod.name), {})
            gaps = lacking("the node", summary["node"], OF_NODE) + lacking("the pod", own, OF_POD)
            gaps += lacking("its container", (own.get("containers") or [{}])[0], OF_CONTAINER)
            return Seen(not gaps, f"it lacks {', '.join(gaps) or 'nothing'}")

        return sparingly(Condition(f"the kubelet's statistics cover {pod}", look, pod.about()))

    each(lambda pod: converge(covers(pod), timeout=GATHERED), residents(cluster))


@pytest.mark.parametrize("page", ["resource", "cadvisor"])
def test_metrics_cover_each_container(cluster, page):
    """The pages that metrics-server and Prometheus read have each container's use, by name."""

    def covers(pod):
        def look():
            lines = cluster.api.ask_kubelet(pod.node.name, f"metrics/{page}").splitlines()
            own = [line for line in lines if f'pod="{pod.name}"' in line]

            def is_measured(series, name):
                samples = (line for line in own if line.startswith(f"{series}{{"))
                named = (line for line in samples if f'container="{name}"' in line)
                return any(float(line.rpartition("}")[2].split()[0]) > 0 for line in named)

            wanted = ((series, name) for series in SERIES for name in ("main", "peer"))
            gaps = [
                f"{series} of {name}" for series, name in wanted if not is_measured(series, name)
            ]
            return Seen(not gaps, f"it lacks {', '.join(gaps) or 'nothing'}")

        return sparingly(
            Condition(f"the kubelet's /metrics/{page} covers {pod}", look, pod.about())
        )

    each(lambda pod: converge(covers(pod), timeout=GATHERED), apps(cluster))


def test_pod_with_the_right_role_scrapes_every_kubelet(cluster, worker):
    """A pod reaches each kubelet's port, and its service account's token is accepted there."""
    name, _ = cluster.kit.allocate("bootgate-scraper")
    cluster.apply("workloads/scraper-rights.yaml", name=name, namespace=cluster.namespace)
    scraper = cluster.start_pod("echo.yaml", worker, {"spec": {"serviceAccountName": name}})
    converge(scraper.is_up())

    def scrapes(node):
        endpoints = cluster.api.get("Node", node.name)["status"]["daemonEndpoints"]
        address = with_port(node.address, endpoints["kubeletEndpoint"]["Port"])
        return sparingly(scraper.container().gets(f"https://{address}/metrics", "# HELP"))

    # A kubelet remembers a refusal for 30 s, and the role is new.
    each(lambda node: converge(scrapes(node)), cluster.nodes)
