"""A registry with a private CA, trusted in either of the ways that sites use.

The image's own settings stay as they are, so where they allow neither way, the node lacks it.
"""

import re

import pytest
from steps import restart_containerd

from bootgate.testing import Ability, CannotTell, Lacks, Registry, defer, events, require_offered

_DECIDING = {
    "programs": ("containerd",),
    "settings": ("runtime.*registry*", "runtime.*local_image*", "service.containerd.*.SSL_CERT_*"),
}
PRIVATE_CA = Ability("pull.private-ca", "pull with a private CA from a hosts.toml", **_DECIDING)
CLIENT = Ability("pull.client-certificate", "pull with a client certificate", **_DECIDING)
MIRROR = Ability("pull.mirror", "pull from a mirror that a hosts.toml names", **_DECIDING)
SYSTEM_CA = Ability("pull.system-ca", "pull with a private CA that the system trusts", **_DECIDING)
# containerd 2.1 and 2.2.0 have these by default, and read neither (containerd#12415).
DEFAULT_FOLDERS = ["/etc/containerd/certs.d", "/etc/docker/certs.d"]
# Where Go looks for certificates, besides the distribution's bundle.
TRUST_FOLDERS = "/etc/ssl/certs", "/etc/pki/tls/certs"


def require_verified(registry):
    """Or a pull that succeeds would say nothing of the CA."""
    why = registry.pull(registry.image)
    if "x509" not in why:
        raise Lacks(why or "it pulled from a registry whose CA it had not been given")


def require_pulled(registry, image):
    if why := registry.pull(image) and registry.pull(image):
        raise Lacks(why)


# It runs alone, since another test would take its files for the image's.
def test_hosts_file_gives_a_private_ca_a_client_certificate_and_a_mirror(cluster, worker):
    """containerd follows a new hosts.toml, if the image names a folder for such files."""
    shell, folder = worker.shell, cluster.kit.state_folder(cluster.kit.allocate("certificates")[0])
    folders = worker.runtime.config().hosts_folders
    own = shell.run(
        'find "$@" -name hosts.toml ! -path "*/127.0.0.1:*"', *folders, "/dev/null", check=False
    )
    defer(lambda: shell.run('rm -rf "$1"', folder))

    def secured(tls):
        registry = Registry(cluster.api, worker, tls=tls)
        for name, content in registry.certificates.items():
            shell.write(f"{folder}/{tls}-{name}", content, 0o600)
        return registry, f'server = "{registry.url}"\n', f'ca = "{folder}/{tls}-ca.pem"\n'

    def private_ca():
        registry, server, ca = secured("tls")
        registry.set_hosts(server + host_table(registry))
        require_verified(registry)
        registry.set_hosts(server + ca + host_table(registry) + ca)
        require_pulled(registry, registry.image)

    def client_certificate():
        registry, server, ca = secured("mutual-tls")
        both = f'{ca}client = "{folder}/mutual-tls-client.pem"\n'
        registry.set_hosts(server + both + host_table(registry) + both)
        require_pulled(registry, registry.image)

    def mirror():
        origin, other = Registry(cluster.api, worker), Registry(cluster.api, worker)
        builder = other.builder()
        other.publish(builder, builder.image([], {}), "mirrored")
        origin.set_hosts(f'server = "{origin.url}"\n{host_table(other)}')
        require_pulled(origin, origin.name("public:mirrored"))

    def as_promised(trial):
        if not folders:
            raise Lacks("containerd's registry settings have no config_path")
        try:
            trial()
        except Lacks as why:
            if folders != DEFAULT_FOLDERS or own.stdout:
                offered = f"containerd's config_path names {folders[0]}"
                unread = f"it does not follow a hosts.toml there: {why}"
                require_offered(worker, offered, unread, "pull-settings")
            raise Lacks(f"containerd does not follow a hosts.toml in {folders[0]}: {why}") from None

    for ability, trial in (
        (PRIVATE_CA, private_ca),
        (CLIENT, client_certificate),
        (MIRROR, mirror),
    ):
        ability.attempt(worker, lambda trial=trial: as_promised(trial))


def host_table(registry):
    """containerd 1.6 refuses a file that has none."""
    return f'[host."{registry.url}"]\n'


@pytest.mark.disruptive
@pytest.mark.overlap("containerd")
def test_private_ca_in_the_systems_store_is_trusted(cluster, worker, together):
    """A restarted containerd trusts a CA that was added to the system's, and not before."""
    shell, prepared = worker.shell, []

    def prepare():
        environment = 'cat "/proc/$(systemctl show --value --property=MainPID containerd)/environ"'
        if re.search(r"(?i)(^|\0)https_proxy=[^\0]", shell.run(environment).stdout):
            raise CannotTell("containerd would send the pull to its proxy")
        # containerd verifies nothing on loopback.
        registry = Registry(cluster.api, worker, tls="tls", host=worker.address)
        require_verified(registry)
        folders = shell.run('ls -d "$@"', *TRUST_FOLDERS, check=False).stdout.split()
        if not folders:
            raise Lacks(f"the node has neither {' nor '.join(TRUST_FOLDERS)}")
        path = f"{folders[0]}/{cluster.kit.allocate('bootgate')[0]}.pem"
        defer(lambda: shell.run('rm -f "$1"', path, check=False))
        content = registry.certificates["ca.pem"].encode()
        if not shell.run('cat >"$1"', path, stdin=content, check=False).ok:
            raise CannotTell(f"{folders[0]} is read-only")
        events.record("added", f"a CA in {folders[0]} for bootgate's own registry, for one test")
        prepared.append(registry)

    def trial():
        try:
            prepare()
        finally:
            restart_containerd(together, worker)
        require_pulled(prepared[0], prepared[0].image)

    SYSTEM_CA.attempt(worker, trial)
