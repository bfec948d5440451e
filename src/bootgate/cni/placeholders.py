"""The placeholders of a CNI's manifest whose values only a running cluster can give."""

import json
import re
from urllib.parse import urlsplit

import yaml

from bootgate.core.errors import UsageError
from bootgate.kube import manifests
from bootgate.kube.api import Api
from bootgate.kube.manifests import Object
from bootgate.workloads.node import Node

# The nodes hold this image already, so it is neither fetched nor loaded.
KUBE_PROXY_IMAGE = "${kube_proxy_image}"


def fill(documents: list[Object], api: Api, node: Node) -> list[Object]:
    text, values = json.dumps(documents), dict[str, str]()
    if re.search(r"\$\{api_(host|port)\}", text):
        published = api.get("ConfigMap", "cluster-info", "kube-public")["data"]["kubeconfig"]
        server = urlsplit(yaml.safe_load(published)["clusters"][0]["cluster"]["server"])
        values |= {"api_host": str(server.hostname), "api_port": str(server.port or 443)}
    if KUBE_PROXY_IMAGE in text:
        values["kube_proxy_image"] = _kube_proxy_image(node)
    filled: list[Object] = manifests.fill(documents, values)
    return filled


def _kube_proxy_image(node: Node) -> str:
    for image in node.runtime.query("images")["images"]:
        for tag in image["repoTags"]:
            if re.search(r"/kube-proxy(-a\w+64)?:", tag):
                return str(tag)
    raise UsageError(f"{node} holds no kube-proxy image for {KUBE_PROXY_IMAGE}; name one instead")
