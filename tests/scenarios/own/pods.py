"""What a user might write. test_own_tests.py runs it on a cluster."""

import pytest
from kubernetes import client, stream

from bootgate.testing import ClusterError, Condition, Seen, converge

pytestmark = pytest.mark.overlap


@pytest.mark.parametrize(
    "rights", [{"runAsUser": 1000}, {"runAsNonRoot": True}], ids=["user", "non-root"]
)
def test_any_user(cluster, worker, rights):
    pod = cluster.start_pod("echo.yaml", worker, {"spec": {"securityContext": rights}})
    converge(pod.answers(), pod.journal.has("start"), pod.is_up())

    assert "has started" in pod.logs()
    assert int(pod.exec(["/probe", "say", "-user"]).stdout) == rights.get("runAsUser", 65534)
    converge(worker.reaches(cluster.expose(pod, node_port=True).on(worker)))


def test_static_pod(cluster, worker):
    pod = worker.static_pods.drop("echo.yaml", {"spec": {"securityContext": {"runAsUser": 7}}})
    converge(pod.answers(), pod.has_logged("has started"))

    assert pod.exec("/probe", "say", "a b", "$HOME&é").stdout == "a b $HOME&é\n"
    with pytest.raises(ClusterError, match="exited 4"):
        pod.exec("/probe", "say", "-code=4")
    with pytest.raises(ClusterError, match="no such file"):
        pod.exec("/bin/sh")
    with pytest.raises(ClusterError, match=r"400.*other"):
        pod.exec("/probe", container="other")


def test_refusal_is_caught_or_waited_out(cluster, worker):
    core = client.CoreV1Api(cluster.api.client)
    with pytest.raises(client.exceptions.NotFoundException) as refusal:
        core.read_namespaced_pod("absent", "default")
    assert refusal.value.status == 404

    pod = cluster.start_pod("echo.yaml", worker)

    def look():
        logs = core.read_namespaced_pod_log(pod.name, pod.namespace)
        return Seen("has started" in logs, logs)

    converge(Condition("it has logs", look))


def test_refused_read(cluster):
    client.CoreV1Api(cluster.api.client).read_namespaced_pod("absent", "default")


def test_refused_stream(cluster):
    connect = client.CoreV1Api(cluster.api.client).connect_get_namespaced_pod_exec
    stream.stream(connect, "absent", "default", command=["true"], stdout=True)
