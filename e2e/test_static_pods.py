"""A static pod follows its file, with no CNI to help."""

import time

import pytest
from steps import show_kubelet_works

from bootgate.testing import converge, expect

pytestmark = [pytest.mark.stage("no-cni"), pytest.mark.overlap]
# An edit outside the containers, and the one that left API servers down in kubernetes#43397.
POD_LEVEL_EDIT = {"spec": {"dnsPolicy": "ClusterFirstWithHostNet"}}


def await_start(cluster, pod, reply):
    """Before 1.22, a kubelet does not wait for an old copy that started within the last 2 s."""
    hold = 3 if cluster.version_of(pod.node) < (1, 22) else 0
    converge(pod.journal.has("start", detail=reply), pod.is_running(), hold=hold)


@pytest.mark.parametrize(
    ("form", "how"),
    [
        pytest.param("yaml", "rename", marks=pytest.mark.smoke),
        ("yaml", "in-place"),
        ("yaml", "sed"),
        ("json", "rename"),
    ],
)
def test_edited_host_network_pod_restarts_without_cni(worker, form, how):
    """An edited hostNetwork static pod is replaced with no CNI installed.

    An edit must not wait for a network plugin that is not installed yet.
    """
    pod = worker.static_pods.drop("echo-host.yaml", form=form, reply="one")
    converge(pod.answers("one"))

    pod.edit(reply="two", how=how)

    converge(pod.answers("two"), pod.has_one_live_sandbox(), hold=5)


@pytest.mark.parametrize("how", ["rename", "in-place", "sed"])
def test_pod_level_edit_gives_a_new_pod(worker, how):
    """An edit outside a static pod's containers gives a new pod too.

    The kubelet once cached pods by name, so that such an edit did nothing (kubernetes#43414).
    """
    pod = worker.static_pods.drop("echo-host.yaml")
    converge(pod.answers(), pod.has_one_live_sandbox())
    old = pod.sandbox()

    pod.edit(POD_LEVEL_EDIT, how=how)

    converge(pod.has_one_live_sandbox(uid_other_than=old.uid), pod.is_running(), pod.answers())


@pytest.mark.smoke
def test_edited_pod_never_runs_twice(cluster, worker):
    """Two copies of an edited static pod never run at once.

    The new copy waits until the old one has stopped (kubernetes#97722).
    """
    until_told = {"name": "slow", "args": ["serve", "-linger=1h", "-reply=${reply}"]}
    patch = {"spec": {"terminationGracePeriodSeconds": 180, "containers": [until_told]}}
    pod = worker.static_pods.drop("slow-to-stop.yaml", patch, reply="one")
    await_start(cluster, pod, "one")

    pod.edit({"spec": {"terminationGracePeriodSeconds": 2}}, reply="two")

    # However slow the node is, the old copy stays until a kubelet could have started the new one.
    converge(pod.never_ran_twice(), pod.journal.has("signal"))
    show_kubelet_works(worker)
    expect(pod.never_ran_twice(), pod.says("one"), hold=4)
    pod.exit()
    converge(pod.never_ran_twice(), pod.journal.has("start", detail="two"), hold=1)


def test_rapid_edits_end_with_the_last(cluster, worker):
    """After rapid edits of a static pod, the last version runs.

    Versions that are replaced while they wait their turn must not block the last one.
    """
    pod = worker.static_pods.drop("slow-to-stop.yaml", reply="first")
    await_start(cluster, pod, "first")

    for reply in ("second", "third", "fourth", "last"):
        pod.edit(reply=reply)
        # Far enough apart for the kubelet to see each, and all before the first has stopped.
        time.sleep(1)

    converge(pod.journal.has("start", detail="last"), pod.has_one_live_sandbox(), timeout=90)
    expect(pod.never_ran_twice(), pod.says("last"), hold=3)


def test_removed_pod_stops_and_comes_back(worker):
    """A static pod stops when its file is removed, and runs when it is put back.

    The same file gives the same UID, which the kubelet must be willing to run again.
    """
    pod = worker.static_pods.drop("echo-host.yaml")
    converge(pod.answers(), pod.is_running())

    pod.remove()
    converge(pod.is_gone())

    pod.save()
    converge(pod.answers(), pod.has_one_live_sandbox(), hold=2)


def test_pod_that_is_put_back_while_it_stops_runs_again(worker):
    """A static pod whose file is put back while it stops runs again.

    Moving a file out and back is how a control plane is restarted (kubernetes#104648).
    """
    pod = worker.static_pods.drop("slow-to-stop.yaml")
    converge(pod.journal.has("start"), pod.is_running())

    pod.remove()
    converge(pod.journal.has("signal"))
    pod.save()

    converge(pod.never_ran_twice(), pod.journal.has("start", 2), pod.is_running(), hold=2)


def test_invalid_manifest_runs_once_mended(worker):
    """A static pod with an invalid manifest runs once the file is fixed.

    A broken file harms no other pod, and is not held against the file that replaces it.
    """
    bystander = worker.static_pods.drop("echo-host.yaml")
    converge(bystander.answers(), bystander.is_running())
    undisturbed, pod = (
        bystander.keeps_its_containers(),
        worker.static_pods.prepare("echo-host.yaml"),
    )

    pod.save(pod.text.replace("kind: Pod", "kind: [Pod"))
    show_kubelet_works(worker)
    expect(pod.is_not_running(), undisturbed, hold=3)
    pod.save()

    converge(pod.answers(), undisturbed)


def test_running_pod_that_is_broken_and_mended_runs_the_mended_file(worker):
    """A static pod whose file is broken and then fixed runs as the fixed file says."""
    pod = worker.static_pods.drop("echo-host.yaml", reply="one")
    converge(pod.answers("one"))

    pod.save(pod.text.replace("kind: Pod", "kind: Pdo"), how="in-place")
    show_kubelet_works(worker)
    expect(pod.never_ran_twice(), hold=2)
    pod.edit(reply="two", how="in-place")

    converge(pod.answers("two"), pod.has_one_live_sandbox(), hold=2)


def test_unchanged_file_restarts_nothing(worker):
    """Saving a static pod's file unchanged restarts nothing.

    Configuration tools write the same content again and again.
    """
    pod = worker.static_pods.drop("echo-host.yaml")
    converge(pod.answers(), pod.is_running())
    undisturbed = pod.keeps_its_containers()

    pod.save(pod.text + "# saved again\n")

    show_kubelet_works(worker)
    expect(undisturbed, hold=8)
