"""What kubectl logs, exec, attach and port-forward need of a node."""

import json

import pytest
from apps import USER, apps, inspect, kubelet_config, nonce, residents
from kubernetes.utils import parse_duration, parse_quantity

from bootgate.testing import Condition, Seen, converge, each, events, sparingly

pytestmark = pytest.mark.overlap
# For what a running container has already written.
SOON = 20
LINE_BYTES, MOST_LOG_BYTES, MOST_LOG_PERIOD = 8000, 128 << 20, 300


@pytest.mark.smoke
@pytest.mark.canary
def test_logs_show_what_a_container_wrote(cluster):
    """Logs have standard error, and standard output with a line too long for one record."""
    for pod in residents(cluster):
        complaint, long = nonce(), nonce()

        pod.container().say(complaint, "stderr")
        converge(pod.has_logged(f"{complaint}\n"), timeout=SOON)
        pod.container().say(long, width=40_000)
        converge(pod.has_logged(f"{long:.<40000}\n"), timeout=SOON)


@pytest.mark.canary
def test_followed_logs_bring_each_new_line(cluster):
    """`kubectl logs -f` goes on with lines that are written after it began."""
    for pod in residents(cluster):
        feed = pod.access().follow_logs()

        for line in (nonce(), nonce()):
            pod.container().say(line)
            converge(feed.has(line), timeout=SOON)


@pytest.mark.canary
def test_last_words_of_a_crashed_container_are_kept(cluster):
    """A non-root container that crashed has its previous logs and its termination message."""

    def crash(node):
        rights = {"runAsUser": USER, "runAsGroup": USER}
        pod = cluster.start_pod("echo.yaml", node, {"spec": {"securityContext": rights}})
        converge(pod.is_up())
        words = nonce()
        pod.container().say(words)
        pod.container().write("/dev/termination-log", words)

        pod.exit(7)

        converge(pod.journal.has("start", 2), cluster.status(pod).has_restarted(), hold=1)
        return pod, words

    def check(node):
        pod, words = crash(node)
        # Once a minute the kubelet collects dead containers. If it does so while the next one is
        # created and not yet started, it keeps that one and removes the one that crashed.
        if len(pod.containers()) == 1:
            pod, words = crash(node)
        converge(pod.has_logged(words, previous=True), timeout=SOON)
        assert words not in pod.logs()
        (status,) = cluster.status(pod).get()["status"]["containerStatuses"]
        ended = status["lastState"].get("terminated", {})
        assert (ended.get("exitCode"), ended.get("message")) == (7, words), f"{pod} ended: {ended}"

    each(check, cluster.nodes)


@pytest.mark.canary("disposable")
def test_logs_go_on_after_rotation(cluster):
    """A log that outgrows containerLogMaxSize is rotated, and new lines still arrive."""

    def rotate(pod):
        peer, after = pod.container("peer"), nonce()
        config = kubelet_config(cluster, pod.node)
        limit = int(parse_quantity(config["containerLogMaxSize"]))
        period = parse_duration(config.get("containerLogMonitorInterval", "10s")).total_seconds()
        if limit < 0 or period > MOST_LOG_PERIOD:
            off = "containerLogMaxSize is negative, which switches it off"
            why = off if limit < 0 else f"containerLogMonitorInterval is over {MOST_LOG_PERIOD} s"
            events.record("not-covered", "log rotation", detail=why)
            return
        converge(pod.has_logged("has started", "peer"), timeout=SOON)

        if limit <= MOST_LOG_BYTES:
            peer.say("filler", width=LINE_BYTES, times=limit // LINE_BYTES + 1)
        else:
            why = f"it is over {MOST_LOG_BYTES >> 20} MiB, which is too much to write"
            events.record("not-covered", "log rotation at containerLogMaxSize", detail=why)
            # This is the kubelet's own first step, and it takes the rest.
            pod.node.shell.run('mv "$1" "$1.old"', inspect(pod, "peer")["status"]["logPath"])

        def look():
            start = pod.access("peer").first_of_logs(200)
            return Seen("has started" not in start, f"it begins with {start[:80]!r}")

        converge(
            sparingly(Condition(f"the log of {peer} is rotated", look, pod.about("logs"))),
            timeout=period + 80,
        )
        peer.say(after)
        converge(pod.has_logged(after, "peer"), timeout=SOON)

    each(rotate, apps(cluster))


@pytest.mark.smoke
@pytest.mark.canary
def test_exec_gives_output_and_exit_code(cluster):
    """`kubectl exec` runs a command in the container, and keeps its two streams apart."""
    for pod in residents(cluster):
        word = nonce()

        done = pod.exec("/probe", "say", "-stderr=oh", "-code=3", word, check=False)

        assert (done.code, done.stdout, done.stderr) == (3, f"{word}\n", "oh\n"), f"in {pod}"


@pytest.mark.canary
def test_exec_gives_a_terminal(cluster):
    """`kubectl exec -it` in a non-root container takes input, and follows the window's size."""
    for pod in apps(cluster, "non-root"):
        terminal = pod.access().open_terminal("/probe", "talk")
        heard = terminal.has("heard hello on a terminal of 132x43")

        def look(terminal=terminal, heard=heard):
            # Sizes and input take different ways, so a line can overtake the size.
            terminal.resize(132, 43)
            terminal.send(0, b"hello\n")
            return heard.look()

        converge(Condition(heard.wants, look), timeout=SOON)
        terminal.send(0, b"bye\n")
        assert terminal.exit_code(SOON) == 0


@pytest.mark.canary
def test_attach_reaches_the_main_process(cluster):
    """`kubectl attach -i` feeds a container's standard input, and shows its answer."""
    for pod in apps(cluster):
        attached, word = pod.access().attach(), nonce()
        heard = attached.has(f"heard {word}")

        def look(attached=attached, word=word, heard=heard):
            # The runtime joins input before output, so a first answer can be lost.
            attached.send(0, f"{word}\n".encode())
            return heard.look()

        converge(Condition(heard.wants, look), timeout=SOON)


@pytest.mark.parametrize("host_network", [False, True], ids=["pod", "host-network"])
@pytest.mark.canary
def test_port_forward_reaches_the_pod(cluster, host_network):
    """`kubectl port-forward` carries a request to the pod's own loopback, and its answer back."""
    for pod in residents(cluster, host_network):
        forwarded, word = pod.access().forward(pod.port), nonce()

        forwarded.send(0, json.dumps({"nonce": word}).encode())

        converge(forwarded.has(word, 0), forwarded.has(pod.label, 0), timeout=SOON)
