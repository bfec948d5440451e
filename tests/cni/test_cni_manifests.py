"""Which manifest a CNI gets, and how it is changed. The manifests here are bare outlines."""

import hashlib
import json
from types import SimpleNamespace

import pytest
import yaml
from loopback_http import serving

from bootgate.artifacts.images import ImageResolver, Request, releases
from bootgate.cni import CNIS, manifest
from bootgate.cni.calico_release import Release
from bootgate.config.profile import Profile
from bootgate.config.versions import Version, pins
from bootgate.core.errors import HostError, UsageError

RELEASE = Release("v3.31.7")


def thing(kind, name, version="v1", **fields):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **fields}


def outline(daemons="calico-node", settings="calico-config", **variables):
    felix = {
        "name": "calico-node",
        "image": "example.com/calico/node:dev",
        "env": [{"name": name, "value": value} for name, value in variables.items()],
        "readinessProbe": {"exec": {"command": ["calico-node", "-felix-ready", "-bird-ready"]}},
    }
    network = json.dumps({"Network": "10.244.0.0/16", "Backend": {"Type": "vxlan"}})
    return [
        thing("ConfigMap", settings, data={"calico_backend": "bird", "net-conf.json": network}),
        thing(
            "DaemonSet", daemons, "apps/v1", spec={"template": {"spec": {"containers": [felix]}}}
        ),
    ]


@pytest.fixture
def adapted(tmp_path):
    def adapt(cni, documents, **keys):
        file = tmp_path / "own.yaml"
        file.write_text(yaml.safe_dump_all(documents))
        keys = {"cni_manifest": file, "pod_subnet": "10.50.0.0/16"} | keys
        profile = Profile(provider="kind", cni=cni, **keys)
        return CNIS[cni](profile, SimpleNamespace(kubernetes=None), None).manifest

    return adapt


def felix_of(documents):
    [felix] = manifest.containers(documents[-1])
    variables = {entry["name"]: entry["value"] for entry in felix["env"]}
    return variables, felix["readinessProbe"]["exec"]["command"]


@pytest.mark.parametrize(("ipip", "vxlan"), [("Always", "Never"), ("Never", "CrossSubnet")])
def test_calico_always_uses_vxlan(adapted, ipip, vxlan):
    documents = adapted("calico", outline(CALICO_IPV4POOL_IPIP=ipip, CALICO_IPV4POOL_VXLAN=vxlan))

    variables, probe = felix_of(documents)
    assert documents[0]["data"]["calico_backend"] == "vxlan"
    assert variables["CALICO_IPV4POOL_VXLAN"] == "Always"
    assert variables["CALICO_IPV4POOL_IPIP"] == "Never"
    assert variables["CALICO_IPV4POOL_CIDR"] == "10.50.0.0/16"
    assert probe == ["calico-node", "-felix-ready"]


def test_ipip_keeps_bgp_and_the_users_own_settings(adapted):
    own = {"CALICO_IPV4POOL_IPIP": "Always", "IP_AUTODETECTION_METHOD": "interface=eth1"}
    documents = adapted("calico-ipip", outline(**own))

    variables, probe = felix_of(documents)
    assert documents[0]["data"]["calico_backend"] == "bird"
    assert own.items() <= variables.items()
    assert "-bird-ready" in probe


def test_canal_gets_the_pod_range(adapted):
    settings = adapted("canal", outline("canal", "canal-config"))[0]
    network = json.loads(settings["data"]["net-conf.json"])
    assert network == {"Network": "10.50.0.0/16", "Backend": {"Type": "vxlan"}}


@pytest.mark.parametrize("cni", ["calico", "calico-ipip", "canal"])
def test_usage_reporting_is_off(adapted, cni):
    names = ("canal", "canal-config") if cni == "canal" else ()
    variables, _ = felix_of(adapted(cni, outline(*names, FELIX_USAGEREPORTINGENABLED="true")))
    assert variables["FELIX_USAGEREPORTINGENABLED"] == "false"


def test_a_manifest_of_another_shape_is_sent_to_custom(adapted):
    with pytest.raises(UsageError, match=r"has no DaemonSet calico-node.*`cni: custom`"):
        adapted("calico", outline("operator"))


def test_a_custom_manifest_is_unlisted_ordered_and_filled(adapted):
    pool = thing("Pool", "a", "example.com/v1", spec={"containers": 3, "cidr": "${pod_subnet}"})
    listed = {
        "apiVersion": "v1",
        "kind": "List",
        "items": [pool, thing("CustomResourceDefinition", "pools")],
    }

    definition, pool = adapted("custom", [listed], cni_ready=["daemonset/a/b"])

    assert definition["kind"] == "CustomResourceDefinition"
    assert pool["spec"] == {"containers": 3, "cidr": "10.50.0.0/16"}


@pytest.mark.parametrize(
    "broken",
    [{"apiVersion": "v1", "kind": "Pod"}, thing("Pod", "a", spec={"containers": [{"name": "a"}]})],
)
def test_an_incomplete_object_is_refused_by_its_number(adapted, broken):
    with pytest.raises(UsageError, match=r"own\.yaml: object 2 lacks"):
        adapted("flannel", [thing("ConfigMap", "a"), broken])


@pytest.mark.parametrize(
    ("kubernetes", "release"),
    [("1.23.5", "v3.25.2"), ("1.31.14", "v3.30.7"), ("1.32.0", "v3.31.7"), ("1.35.0", "v3.31.7")],
)
def test_the_release_fits_the_kubernetes_version(kubernetes, release):
    assert Release.fitting(Version.parse(kubernetes)).name == release


def test_every_pinned_kubernetes_since_1_23_has_a_release():
    for version in (*releases.in_registry(), *releases.in_packages()):
        if version >= (1, 23):
            assert Release.fitting(version).images
        else:
            with pytest.raises(UsageError, match="cniManifest"):
                Release.fitting(version)


@pytest.fixture
def resolver(tmp_path, monkeypatch):
    """It has a source for the images, and the pinned manifests are a few bytes on loopback."""
    monkeypatch.setenv("BOOTGATE_CACHE", str(tmp_path / "cache"))
    for file in ("calico.yaml", "calico-vxlan.yaml"):
        checksum = hashlib.sha256(file.encode()).hexdigest()
        monkeypatch.setitem(pins()["calico"]["releases"][RELEASE.name], file, checksum)
    served = {"/v3.31.7/calico.yaml": b"calico.yaml", "/v3.31.7/canal.yaml": b"tampered"}
    replacements = tuple((ref, "localhost/own:dev") for ref in RELEASE.images)
    with serving(lambda request: (200, {}, served[request.path])) as address:
        monkeypatch.setitem(pins()["calico"], "address", f"http://{address}/{{release}}/{{file}}")
        yield ImageResolver(Request(replacements=replacements, assets=tmp_path), None, "amd64")


def test_the_manifest_is_downloaded_unless_assets_hold_one_that_will_do(resolver, tmp_path):
    files = CNIS["calico"].files
    assert RELEASE.manifest(files, resolver).read_text() == "calico.yaml"

    (tmp_path / "renamed.yml").write_text("calico-vxlan.yaml")
    assert RELEASE.manifest(files, resolver) == tmp_path / "renamed.yml"


def test_a_wrong_download_says_how_to_supply_the_manifest(resolver):
    with pytest.raises(HostError, match=r"(?s)wrong checksum.*DIR/canal\.yaml, from http"):
        RELEASE.manifest(["canal.yaml"], resolver)


def test_an_edited_manifest_in_assets_is_refused(resolver, tmp_path):
    (tmp_path / "calico.yaml").write_text("edited")
    with pytest.raises(UsageError, match=r"calico\.yaml is not http.*`cniManifest`"):
        RELEASE.manifest(["calico.yaml"], resolver)


@pytest.mark.parametrize(("family", "ipv4"), [("dual", "true"), ("ipv6", "false")])
def test_calico_is_given_ipv6(adapted, family, ipv4):
    given = outline(IP="autodetect", FELIX_IPV6SUPPORT="false")
    given[0]["data"]["cni_network_config"] = '{"mtu": __CNI_MTU__, "ipam": {"type": "calico-ipam"}}'

    documents = adapted("calico", given, ip_family=family, pod_subnet=None)

    variables, _ = felix_of(documents)
    config = json.loads(documents[0]["data"]["cni_network_config"].replace("__CNI_MTU__", "0"))
    assert config["ipam"] == {"type": "calico-ipam", "assign_ipv4": ipv4, "assign_ipv6": "true"}
    assert variables["CALICO_IPV6POOL_CIDR"] == "fd00:10:244::/56"
    assert (variables["FELIX_IPV6SUPPORT"], variables["IP6"]) == ("true", "autodetect")
    assert variables["IP"] == ("autodetect" if family == "dual" else "none")


def test_a_helm_hook_that_has_only_the_start_of_a_name_gets_a_whole_one(adapted):
    about = {"generateName": "set-up-", "annotations": {"helm.sh/hook": "pre-install"}}
    hooks = [thing("ConfigMap", "", metadata=dict(about)) for _ in range(2)]

    documents = adapted("calico", [*hooks, *outline()])

    assert [each["metadata"]["name"] for each in documents[:2]] == ["set-up-0", "set-up-1"]
