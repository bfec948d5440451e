"""Volumes are read, written and executed from, as root and as an ordinary user."""

import stat

import pytest
from apps import FS_GROUP, apps, nonce, settings

from bootgate.testing import Condition, converge, each, expect, sparingly

pytestmark = pytest.mark.overlap
users = pytest.mark.parametrize(
    "rights", ["root", pytest.param("non-root", marks=pytest.mark.smoke)]
)


@users
@pytest.mark.canary
def test_empty_dir_holds_data_and_programs(cluster, rights):
    """An emptyDir, on disk or in memory, takes a database's files and runs what is put there."""
    for pod in apps(cluster, rights):
        main = pod.container()

        for folder in ("/disk", "/memory"):
            expect(main.can("keep data in", folder), main.can("run a script in", folder))
        expect(main.reads("/proc/self/mounts", " /memory tmpfs "))


@users
@pytest.mark.canary
def test_config_map_and_secret_are_read_and_run(cluster, rights):
    """Their files can be read and watched, a script among them runs, and none can be written."""
    for pod in apps(cluster, rights):
        main = pod.container()

        expect(
            main.reads("/config/fixed", "a setting"),
            main.reads("/secret/fixed", "a made-up key"),
            main.reads("/about/annotations", "example.com/note"),
            main.can("open", "/config/nested/changing"),
            main.can("watch", "/config"),
            main.cannot("open for writing", "/config/fixed"),
            main.reads("/proc/self/mounts", " /secret tmpfs "),
        )
        assert "hello" in main.spawn("/config/script", "hello")


@pytest.mark.overlap(long=True)
@pytest.mark.canary
def test_config_map_and_secret_follow_their_updates(cluster):
    """A running non-root container sees new values of a ConfigMap, a Secret and an annotation."""
    pods, name, word = apps(cluster, "non-root"), settings(cluster), nonce()

    cluster.api.patch("ConfigMap", name, {"data": {"changing": word}}, cluster.namespace)
    cluster.api.patch("Secret", name, {"stringData": {"changing": word}}, cluster.namespace)

    def follow(pod):
        for path in ("/about/annotations", "/config/nested/changing", "/secret/changing"):
            updated = pod.container().reads(path, word)

            def look(updated=updated):
                if not (seen := updated.observe()).ok:
                    # Any change to the pod has its volumes refreshed now, and not in a minute.
                    note = {"annotations": {"example.com/note": f"{word} {nonce()}"}}
                    cluster.api.patch("Pod", pod.name, {"metadata": note}, pod.namespace)
                return seen

            # A kubelet may be set to cache them for a minute, in place of watching.
            converge(sparingly(Condition(updated.wants, look, updated.about)), timeout=150)

    each(follow, pods)


@pytest.mark.canary
def test_service_account_token_is_accepted(cluster):
    """A non-root container reads its token, and the API server takes it."""
    address = cluster.api_address

    for pod in apps(cluster, "non-root"):
        converge(pod.container().gets(f"https://{address}/api", "APIVersions"), timeout=20)


@users
@pytest.mark.canary
def test_sub_path_gives_one_part_of_a_volume(cluster, rights):
    """A subPath gives one file of a ConfigMap or Secret, or one directory of an emptyDir."""
    for pod in apps(cluster, rights):
        main, peer, word = pod.container(), pod.container("peer"), nonce()

        peer.write(f"/part/{word}", word)

        expect(
            main.reads(f"/disk/inner/part/{word}", word),
            peer.can("run a script in", "/part"),
            peer.reads("/etc/app.conf", "a setting"),
            peer.reads("/etc/app.key", "a made-up key"),
        )


@pytest.mark.canary
def test_containers_share_volumes_and_memory(cluster):
    """What one container writes to a volume or /dev/shm the other reads; read-only is kept."""
    for pod in apps(cluster, "non-root"):
        main, peer, word = pod.container(), pod.container("peer"), nonce()

        for folder in ("/memory", "/dev/shm"):
            main.write(f"{folder}/{word}", word)
            expect(peer.reads(f"{folder}/{word}", word))
        expect(
            peer.cannot("open for writing", f"/memory/{word}"),
            main.can("keep data in", "/dev/shm"),
            main.can("use System V shared memory"),
        )


@pytest.mark.canary
def test_fs_group_owns_the_volumes(cluster):
    """With an fsGroup, a user reads a private Secret, and new files belong to that group."""
    for pod in apps(cluster, "fs-group"):
        main = pod.container()

        expect(main.reads("/secret/fixed", "a made-up key"))
        secret = main.stat("/secret/fixed")
        assert (secret.group, stat.S_IMODE(secret.mode)) == (FS_GROUP, 0o440), f"in {main}"
        for folder in ("/disk", "/memory"):
            main.write(f"{folder}/new", "")
            assert main.stat(f"{folder}/new").group == FS_GROUP, f"{folder} in {main}"


@pytest.mark.canary
def test_host_path_is_the_nodes_own_directory(cluster):
    """A container and its node see each other's writes to a hostPath, and run the same there."""
    for pod in apps(cluster):
        main, shell, word = pod.container(), pod.node.shell, nonce()
        folder = cluster.kit.state_folder(pod.label)

        shell.write(f"{folder}/from-node", f"#!/bin/sh\n# {word}\n", 0o755)
        main.write("/state/from-pod", word)

        expect(main.reads("/state/from-node", word), main.can("keep data in", "/state"))
        assert shell.read(f"{folder}/from-pod") == word.encode(), f"on {pod.node}"
        # A site may well mount this part of its disk with noexec.
        if shell.run('"$1"', f"{folder}/from-node", check=False).ok:
            expect(main.can("run a script in", "/state"))
