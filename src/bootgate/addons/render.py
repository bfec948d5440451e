"""From the user's files to objects and images, with no cluster. A mistake here is the user's."""

from pathlib import Path

from bootgate.addons import helm
from bootgate.artifacts import conda
from bootgate.artifacts.images import ImageResolver, PodImage, archives
from bootgate.artifacts.reference import Reference
from bootgate.config import userfile
from bootgate.config.profile import Profile
from bootgate.config.profile.addons import Addon, Chart
from bootgate.config.versions import pins
from bootgate.core import events, process, scope
from bootgate.core.errors import HostError, UsageError
from bootgate.kube import manifests
from bootgate.kube.manifests import Object

_SECONDS = 120


def documents(source: Addon | Chart, kubernetes: str) -> list[Object]:
    """Those of a chart include its hooks and tests."""
    if isinstance(source, Chart) or source.chart:
        assert source.chart
        path, found = source.chart, _of_chart(source, source.chart, kubernetes)
    elif source.kustomize:
        path = source.kustomize
        argv = (conda.package("kustomize") / "bin/kustomize", "build", path)
        if not (done := process.run(argv, timeout=_SECONDS, check=False)).ok:
            raise UsageError(f"kustomize cannot build {path}: {done.stderr.strip()[-1000:]}")
        found = userfile.parse_generated(done.stdout, path)
    else:
        path = source.source
        listed = (f for f in path.glob("[!.]*") if f.suffix.lower() in (".yaml", ".yml", ".json"))
        files = sorted(listed) if path.is_dir() else [path]
        found = [d for f in files for d in manifests.in_order(userfile.read_documents(f), f)]
    found = manifests.in_order(found, path)
    if not (found := found if source.chart else _without_helm(found, path)):
        raise UsageError(f"{path} gives no object to install")
    return found


def tools(source: Addon | Chart) -> list[Path]:
    """The folders of the cache that rendering it needs."""
    if source.chart:
        return [conda.package(helm.PACKAGE)]
    return [conda.package("kustomize")] if getattr(source, "kustomize", None) else []


def images(
    addon: Addon, objects: list[Object], resolver: ImageResolver, held: dict[str, PodImage]
) -> dict[str, PodImage]:
    """By the names that its pods give. `held` are those that the nodes get anyway."""
    try:
        found = {ref: i for text in addon.images for ref, i in resolver.own_images(text).items()}
        known = {Reference.parse(ref).name: image for ref, image in (held | found).items()}

        def get(ref: str) -> PodImage:
            listed = not resolver.is_replaced(ref) and known.get(Reference.parse(ref).name)
            return listed or resolver.pod_image(ref, "manifest")

        refs = _named(objects)
        return found | dict(zip(refs, scope.each(get, refs), strict=True))
    except (HostError, UsageError) as error:
        kind = HostError if isinstance(error, HostError) else UsageError
        raise kind(
            f"the add-on {addon.name} lacks an image: {str(error).rstrip('.')}. "
            "The add-on's `images` can name an archive that holds it."
        ) from None


def image_sources(profile: Profile) -> list[str]:
    """The archives and references that the add-ons' images are taken from."""
    given = [*profile.pod_images, *(text for addon in profile.addons for text in addon.images)]
    packed = (m for text in given if text[0] == "/" for m in archives.members(Path(text)))
    held = {Reference.parse(n).name for m in packed for n in m.names if {*n} & {*":/"}}
    version = profile.kubernetes or str(pins()["default_kubernetes"])
    named = (ref for addon in profile.addons for ref in _named(documents(addon, version)))
    return [*given, *(ref for ref in named if Reference.parse(ref).name not in held)]


def _without_helm(objects: list[Object], path: Path) -> list[Object]:
    """Saved output of `helm template` also holds the chart's tests, and its uninstaller."""
    kept = [o for o in objects if manifests.is_hook(o, "-install") or not manifests.is_hook(o)]
    if left := len(objects) - len(kept):
        said = f"{path}: {left} Helm hook(s) that are not for an install are left out"
        events.record("warning", said)
    for number, about in enumerate(each["metadata"] for each in kept):
        about["name"] = about.get("name") or f"{about['generateName']}{number}"
    return kept


def _named(objects: list[Object]) -> list[str]:
    pods = (each for each in objects if manifests.has_pods(each) and not _for_windows(each))
    named = {each["image"] for document in pods for each in manifests.containers(document)}
    return sorted(named - {*manifests.PROBE_NAMES})


def _for_windows(document: Object) -> bool:
    """Many CSI drivers come with such a DaemonSet, whose image has no build for Linux."""
    selector = (manifests.pod_template(document).get("spec") or {}).get("nodeSelector")
    return isinstance(selector, dict) and selector.get("kubernetes.io/os") == "windows"


def _of_chart(source: Addon | Chart, chart: Path, kubernetes: str) -> list[Object]:
    done = helm.run(
        *("template", source.name, chart, f"--namespace={source.namespace}"),
        *("--include-crds", f"--kube-version={kubernetes}"),
        values=source.values,
        timeout=_SECONDS,
    )
    if not done.ok:
        raise UsageError(f"the chart {chart} does not render: {helm.complaint(done)}")
    return userfile.parse_generated(done.stdout, chart)
