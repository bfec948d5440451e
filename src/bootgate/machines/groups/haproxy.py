"""HAProxy in a container of its own, in front of the control planes."""

from collections.abc import Sequence

from bootgate.artifacts.images import archives, upstream
from bootgate.artifacts.images.builder import Draft, ImageBuilder
from bootgate.core import events
from bootgate.core.converge import Condition, Seen, expect
from bootgate.core.errors import ClusterError, HostError
from bootgate.machines import containers
from bootgate.machines.groups import API_PORT
from bootgate.machines.groups.base import Site

_CONFIG_PATH = "usr/local/etc/haproxy/haproxy.cfg"
# Without `maxconn` it sizes its tables by the engine's limit on open files, which can be a billion.
# A server that is off closes nothing, so its clients' connections are closed for it.
# The process that a reload replaces checks no server any more, so it must not stay.
_CONFIG = """\
global
  maxconn 2000
  hard-stop-after 1s
  log stdout format raw local0 notice
listen api
  mode tcp
  log global
  timeout connect 2s
  timeout check 5s
  timeout client 1h
  timeout server 1h
  retries 3
  option redispatch 1
  option httpchk GET /readyz
  default-server check check-ssl verify none inter 1s fall 3 rise 1
  default-server on-marked-down shutdown-sessions
"""


def start(site: Site, name: str, address: str, servers: Sequence[str]) -> None:
    engine = site.require_engine()
    builder, supplied = ImageBuilder(engine), site.resolver.pod_image(upstream("haproxy"))
    image = builder.load(archives.members(supplied.archive)[0])
    containers.create(engine, site.name, name, address, image.ref)
    _configure(site, name, servers)
    balancer = containers.Container(engine, name, "control-plane")
    # Not `power_on`, which would wait for a systemd that this container does not have.
    engine.run("start", name)

    def look() -> Seen:
        balancer.require_up()
        return Seen(True, "it runs")

    try:
        expect(Condition("the load balancer runs", look), hold=0.5)
    except ClusterError:
        said = engine.run("logs", "--tail=20", name, check=False)
        raise HostError(f"the load balancer did not start:\n{said.stdout}{said.stderr}") from None
    events.record("note", f"load balancer: {supplied.ref} at {address}")


def reload(site: Site, name: str, servers: Sequence[str]) -> None:
    engine = site.require_engine()
    _configure(site, name, servers)
    engine.run("kill", "--signal=USR2", name)


def _configure(site: Site, name: str, servers: Sequence[str]) -> None:
    lines = "".join(f"  server {server} {server}:{API_PORT}\n" for server in servers)
    both = "ipv6" in site.profile.families
    lines += f"  bind :::{API_PORT} v4v6\n" if both else f"  bind :{API_PORT}\n"
    builder = ImageBuilder(site.require_engine())
    Draft(builder, name, name).put({_CONFIG_PATH: (_CONFIG + lines).encode()})
