"""The ways to bootstrap Kubernetes. None knows which CNI follows."""

from bootgate.providers.base import Provider, Site
from bootgate.providers.kind import Kind

__all__ = ["Provider", "Site", "choose"]


def choose(site: Site) -> Provider:
    return {"kind": Kind}[site.profile.provider](site)
