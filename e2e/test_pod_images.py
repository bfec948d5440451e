"""Which images a node can pull and run. A sound release may lack one; the gate blocks its loss."""

import odd_images
import pytest
from odd_images import PLAIN

from bootgate.testing import Ability, CannotTell, ClusterError, Failure, Lacks, Registry, views

pytestmark = pytest.mark.overlap
# The settings that decide how an image is fetched, unpacked and started.
DECIDING = (
    *("runtime.*snapshotter*", "runtime.*.differ*", "runtime.*diff-service*", "runtime.*unpack*"),
    *("runtime.*image_defined_volumes", "runtime.*use_local_image_pull", "runtime.stream_proc*"),
    *("runtime.*default_runtime_name", "runtime.*.BinaryName", "runtime.*base_runtime_spec"),
)


def slow(images, name):
    return pytest.param(images, id=name, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    "images",
    [
        pytest.param(odd_images.COMMON, id="common"),
        slow(odd_images.LINKS_AND_USERS, "links-and-users"),
        slow(odd_images.LAYERS_AND_FILES, "layers-and-files"),
        slow(odd_images.FORMATS, "formats"),
        slow(odd_images.SETTINGS, "settings"),
    ],
)
def test_odd_images_are_pulled_and_run(cluster, worker, images):
    """Each image that the runtime pulls, and whose container sees the right thing, is an ability.

    They have links in odd places, named and large user ids, whiteouts, file capabilities, many
    layers, zstd, several platforms, declared volumes and more. Only a plain image has to work.
    """
    registry = Registry(cluster.api, worker)

    wrong = what_is_wrong(cluster, worker, registry, images)
    # What a busy node refuses once, it may not lack.
    if again := [odd for odd in images if wrong[odd.name]]:
        wrong |= what_is_wrong(cluster, worker, registry, again)

    has_every_id = b"4294967295" in worker.shell.read("/proc/self/uid_map")

    def judge(odd):
        if wrong[odd.name] and odd.by_host and not has_every_id:
            raise CannotTell("the node runs in a user namespace")
        if wrong[odd.name]:
            raise Lacks(wrong[odd.name])

    for odd in images:
        what = f"run an image {odd.what}"
        ability = Ability(f"image.{odd.name}", what, settings=DECIDING, by_host=odd.by_host)
        ability.attempt(worker, lambda odd=odd: judge(odd))


def what_is_wrong(cluster, node, registry, images):
    """By name. One pod runs them all, beside a plain image that shows that the trial is sound."""
    wrong, containers = {}, []
    for odd in (PLAIN, *images):
        image = publish(cluster, registry, odd)
        wrong[odd.name] = registry.pull(image)
        if not wrong[odd.name]:
            own = {"name": odd.name, "image": image, "imagePullPolicy": "Never"}
            containers.append(own | odd.container)
    if not wrong[PLAIN.name]:
        seen = views.take(cluster.api, node, {"containers": containers})
        wrong |= {o.name: seen[o.name].against(o.sees) for o in (PLAIN, *images) if o.name in seen}
    if why := wrong[PLAIN.name]:
        failure = node.about("pod-starts") | Failure(seen=why)
        raise ClusterError(f"{node} cannot pull and run a plain image: {why}", failure=failure)
    return wrong


def publish(cluster, registry, odd):
    builder = registry.builder()
    tars = odd.layers(cluster.probe.binary.read_bytes()) if callable(odd.layers) else odd.layers
    config = {"Entrypoint": ["/probe", "view"], "Cmd": list(odd.sees)} | odd.config
    image = odd.form(builder, tars, config)
    return registry.publish(builder, image, "" if odd.pinned else odd.name, odd.guard)
