"""Pod images as the world builds them, each with what its container must see.

The forms are those of the OCI image specification, and of containerd's and runc's bug reports.
"""

import gzip
import struct
import tarfile
from collections.abc import Callable
from dataclasses import dataclass, field

import zstandard

from bootgate.testing import oci

file, folder, link, hard_link, tar = oci.file, oci.folder, oci.link, oci.hard_link, oci.tar
APP = (1000, 1001)
PASSWD = "root:x:0:0:root:/root:/bin/sh\napp:x:1000:1001::/home/app:/bin/sh\n"
GROUP = "root:x:0:\napp:x:1001:\nstaff:x:50:other,app\naudio:x:29:other\n"
USERS = file("etc/passwd", PASSWD), file("etc/group", GROUP)
AS_APP, IS_APP = {"User": "app"}, {"user": "1000:1001", "groups": "50", "env HOME": "/home/app"}
# The kubelet's own limit, and one of the size that OpenShift hands out.
LARGEST_ID, LARGE_ID = 2**31 - 1, 1000680000
NET_BIND_SERVICE = 1 << 10
# In views.yaml, the name of a volume and the text of its file `word`.
GIVEN = "given"
LONG_NAME = "/".join(["a-folder-with-a-long-name"] * 12) + "/" + "x" * 250


def alone(builder, tars, config):
    return builder.image(tars, config)


@dataclass(frozen=True)
class Odd:
    name: str
    # It follows "an image".
    what: str
    sees: dict
    # Tars, the lowest first, or what makes them from the probe's program.
    layers: list | Callable = field(default_factory=list)
    config: dict = field(default_factory=dict)
    container: dict = field(default_factory=dict)
    form: Callable = alone
    # How the registry guards it, and whether it is asked for by digest.
    guard: str = "public"
    pinned: bool = False
    # The kernel or the file system has a say.
    by_host: bool = False


def packed(ending, pack):
    return lambda builder, tars, config: builder.image(tars, config, (ending, pack))


def in_pieces(pack, between=b""):
    """As eStargz and zstd:chunked have it."""
    return lambda plain: b"".join(
        pack(plain[at : at + 512]) + between for at in range(0, len(plain), 512)
    )


def platforms(docker=False, nested=False):
    """The node's own comes last, after one that its processor could run too."""

    def form(builder, tars, config):
        def other(**platform):
            layer = tar(file("word", "/".join(platform.values())))
            return builder.image([layer], config, docker=docker, **platform)

        members = [
            other(os="unknown", architecture="unknown"),
            other(os="windows"),
            other(architecture="s390x"),
            other(architecture="arm", variant="v7"),
            other(architecture="386"),
            other(architecture="amd64" if builder.arch == "arm64" else "arm64"),
            builder.image(tars, config, docker=docker),
        ]
        index = builder.index(*members, docker=docker)
        return builder.index(index) if nested else index

    return form


def with_word(name, what, **how):
    return Odd(name, what, {"text /word": name}, [tar(file("word", name))], **how)


def mounting(path, **more):
    return {"volumeMounts": [{"name": GIVEN, "mountPath": path, **more}]}


def linked_users(passwd, group):
    """Those of the two files that get a target are links to it."""
    kept = file("store/passwd", PASSWD), file("store/group", GROUP)
    own = [
        link(plain.header.name, target) if target else plain
        for plain, target in zip(USERS, (passwd, group), strict=True)
    ]
    return [tar(*kept, *own)]


def with_capability(program):
    revision_2_effective = 0x02000001
    value = struct.pack("<5I", revision_2_effective, NET_BIND_SERVICE, 0, 0, 0)
    return [tar(file("server", program, 0o755, xattrs={"security.capability": value}))]


def owned_by(name, number):
    both = f"{number}:{number}"
    return Odd(
        name,
        f"whose user and files have the id {number}",
        {"user": both, "owner /own": both, "text /own": "mine"},
        [
            tar(
                file("own", "mine", 0o600, (number, number)),
                file("etc/passwd", f"big:x:{both}::/:"),
            )
        ],
        {"User": both},
        by_host=True,
    )


PLAIN = with_word("plain", "with one file")

COMMON = [
    # containerd#12683. Nix builds such images.
    Odd(
        "passwd-absolute-link",
        "whose /etc/passwd is an absolute link",
        IS_APP,
        linked_users("/store/passwd", ""),
        AS_APP,
    ),
    Odd(
        "group-absolute-link",
        "whose /etc/group is an absolute link",
        IS_APP,
        linked_users("", "/store/group"),
        AS_APP,
    ),
    # runc#5090
    Odd(
        "mount-on-dangling-link",
        "with a dangling link where a file is mounted",
        {"text /etc/localtime": GIVEN},
        [tar(link("etc/localtime", "/usr/share/zoneinfo/UTC"))],
        container=mounting("/etc/localtime", subPath="word"),
    ),
    Odd("named-user", "that names its user", IS_APP, [tar(*USERS)], AS_APP),
    owned_by("large-user-id", LARGE_ID),
    # containerd#13030
    Odd(
        "whiteouts",
        "whose upper layers remove files and folders",
        {"names /d": "back kept", "text /d/back": "new", "mode /d/tree/leaf": "absent"},
        [
            tar(*(file(f"d/{name}", "old") for name in ("back", "gone", "kept", "tree/leaf"))),
            tar(folder("d"), *(file(f"d/.wh.{name}") for name in ("back", "gone", "tree"))),
            tar(folder("d"), file("d/back", "new")),
        ],
    ),
    Odd(
        "opaque-folders",
        "with an opaque folder",
        {"names /d": "after before", "text /beside": "kept"},
        [
            tar(file("d/hidden"), file("d/tree/leaf"), file("beside", "kept")),
            # The marker may come anywhere among its siblings.
            tar(folder("d"), file("d/before"), file("d/.wh..wh..opq"), file("d/after")),
        ],
    ),
    Odd(
        "hard-links",
        "with hard links",
        {"links /b": "2", "text /d/c": "one", "text /y": "two", "mode /x": "absent"},
        [
            tar(file("b", "one"), hard_link("d/c", "b"), file("x", "two"), hard_link("y", "x")),
            tar(file(".wh.x")),
        ],
    ),
    Odd(
        "file-capabilities",
        "with a program that has a file capability",
        {"capabilities": "0x0", "capabilities-of /server": hex(NET_BIND_SERVICE)},
        with_capability,
        {"User": "1000"},
        by_host=True,
    ),
    with_word("zstd", "with zstd layers", form=packed(*oci.ZSTD)),
    with_word("index", "from an index of several platforms", form=platforms()),
    Odd(
        "declared-volume",
        "that declares a volume with files in it",
        {"text /data/seed": "sown", "owner /data/seed": "1000:1001", "writes /data": "true"},
        [tar(folder("data", 0o700, APP), file("data/seed", "sown", 0o600, APP))],
        {"User": "1000", "Volumes": {"/data": {}}},
        {"securityContext": {"readOnlyRootFilesystem": True}},
    ),
]

LINKS_AND_USERS = [
    # containerd#13382
    Odd(
        "etc-absolute-link",
        "whose /etc is an absolute link",
        IS_APP,
        [tar(file("own/passwd", PASSWD), file("own/group", GROUP), link("etc", "/own"))],
        AS_APP,
    ),
    Odd(
        "passwd-relative-link",
        "whose /etc/passwd and /etc/group are relative links",
        IS_APP,
        linked_users("../store/passwd", "../store/group"),
        AS_APP,
    ),
    Odd(
        "passwd-dangling-link",
        "whose /etc/passwd is a dangling link",
        {"user": "0:0"},
        [tar(link("etc/passwd", "/run/generated/passwd"))],
    ),
    Odd(
        "resolv-conf-link",
        "whose /etc/resolv.conf is a dangling link",
        {"links /etc/resolv.conf": "1"},
        [tar(link("etc/resolv.conf", "../run/systemd/resolve/stub-resolv.conf"))],
    ),
    # runc#2683
    Odd(
        "mount-below-link",
        "whose /var/run is an absolute link, below which a volume is mounted",
        {"text /run/secrets/app/word": GIVEN, "link /var/run": "/run"},
        [tar(folder("run"), link("var/run", "/run"))],
        container=mounting("/var/run/secrets/app"),
    ),
    Odd(
        "program-behind-links",
        "whose program is found in PATH, behind several links",
        {"link /bin": "usr/bin"},
        [
            tar(
                link("bin", "usr/bin"),
                link("usr/bin/app", "/etc/alternatives/app"),
                link("etc/alternatives/app", "/probe"),
            )
        ],
        {"Entrypoint": ["app", "view"], "Env": ["PATH=/sbin:/bin"]},
    ),
    Odd(
        "working-folder-link",
        "whose working folder is an absolute link",
        {"folder": "/srv/app"},
        [tar(folder("srv/app"), link("app", "/srv/app"))],
        {"WorkingDir": "/app"},
    ),
    Odd("listed-user-id", "that gives its user's id", IS_APP, [tar(*USERS)], {"User": "1000"}),
    Odd(
        "unlisted-user-id",
        "whose user is not in its /etc/passwd",
        {"user": "4321:0"},
        [tar(*USERS)],
        {"User": "4321"},
    ),
    owned_by("largest-user-id", LARGEST_ID),
    Odd(
        "untidy-user-files",
        "with comments, blank lines and a group of 10,000 members in its user files",
        IS_APP,
        [
            tar(
                file("etc/passwd", f"# Generated.\n\n{PASSWD.strip()}"),
                file("etc/group", f"# Generated.\n\nall:x:9:{'someone,' * 9999}last\n{GROUP}"),
            )
        ],
        AS_APP,
    ),
]

LAYERS_AND_FILES = [
    # Their paths no longer fit in the one page that a mount's options have.
    Odd(
        "many-layers",
        "with 100 layers",
        {"names /d": " ".join(f"{number:02}" for number in range(99)), "text /top": "98"},
        [tar(file(f"d/{number:02}"), file("top", str(number))) for number in range(99)],
        by_host=True,
    ),
    Odd(
        "repeated-layers",
        "that has one layer twice, and empty ones",
        {"text /word": "again", "text /between": "there"},
        [
            tar(file("word", "again")),
            tar(),
            tar(file("word", "once"), file("between", "there")),
            tar(),
            tar(file("word", "again")),
        ],
    ),
    Odd(
        "changed-file-types",
        "whose upper layer turns files, folders and links into one another",
        {"text /was-folder": "file", "names /was-file": "in", "names /was-link": "in"}
        | {"names /target": "own"},
        [
            tar(
                *map(file, ("was-folder/old", "was-file", "target/own")), link("was-link", "target")
            ),
            tar(
                file("was-folder", "file"),
                *(folder("was-file"), file("was-file/in")),
                *(folder("was-link"), file("was-link/in")),
            ),
        ],
    ),
    Odd(
        "implied-folders",
        "whose upper layer leaves out the folders above its files",
        {"mode /scratch": "41777", "owner /home/app": "1000:1001", "text /new/er/file": "there"},
        [
            tar(folder("scratch", 0o1777), folder("home"), folder("home/app", 0o700, APP)),
            tar(file("scratch/file"), file("home/app/file"), file("new/er/file", "there")),
        ],
    ),
    Odd(
        "modes-and-owners",
        "with setuid, setgid and closed files",
        {"mode /setuid": "104755", "owner /setuid": "1000:1001", "mode /shared": "42775"}
        | {"mode /closed": "40555", "mode /closed/key": "100400", "time /setuid": "1000000000"},
        [
            tar(
                file("setuid", "x", 0o4755, APP, mtime=10**9),
                folder("shared", 0o2775, APP),
                *(folder("closed", 0o555), file("closed/key", "x", 0o400)),
            )
        ],
    ),
    Odd(
        "odd-names",
        "with long, absolute and non-ASCII file names, in PAX and GNU tars",
        {f"text /{kind}/{LONG_NAME}": kind for kind in ("pax", "gnu")}
        | {"text /größe 大": "wide", "text /absolute": "a", "text /dotted": "d"},
        [
            tar(file(f"pax/{LONG_NAME}", "pax"), file("größe 大", "wide"), pax_headers={"a": "b"}),
            tar(file(f"gnu/{LONG_NAME}", "gnu"), format=tarfile.GNU_FORMAT),
            tar(folder("./"), file("/absolute", "a"), file("./dotted", "d")),
        ],
    ),
    Odd(
        "extended-attributes",
        "with extended attributes on its files",
        {"note /noted": "kept"},
        [tar(file("noted", "x", xattrs={"user.note": b"kept"}))],
        by_host=True,
    ),
    Odd(
        "special-files",
        "with a named pipe and a device",
        {"mode /pipe": "10644", "mode /jail/null": "20666", "device /jail/null": "1:3"},
        [
            tar(
                file("pipe", type=tarfile.FIFOTYPE),
                file("jail/null", mode=0o666, type=tarfile.CHRTYPE, devmajor=1, devminor=3),
            )
        ],
        by_host=True,
    ),
    Odd(
        "unended-tar",
        "whose layer lacks the blocks that end a tar",
        {"text /word": "whole"},
        [tar(file("word", "whole"))[:1024]],
    ),
]

_SKIPPED_FRAME = struct.pack("<2I", 0x184D2A50, 4) + b"skip"
FORMATS = [
    with_word("uncompressed", "with uncompressed layers", form=packed(*oci.UNCOMPRESSED)),
    with_word(
        "gzip-in-pieces",
        "whose layer is many gzip streams",
        form=packed("+gzip", in_pieces(gzip.compress)),
    ),
    with_word(
        "zstd-in-pieces",
        "whose layer is many zstd frames, some of them to be skipped",
        form=packed("+zstd", in_pieces(zstandard.compress, _SKIPPED_FRAME)),
    ),
    with_word("docker-list", "from a Docker manifest list", form=platforms(docker=True)),
    with_word("nested-index", "from an index within an index", form=platforms(nested=True)),
    with_word("by-digest", "that is named by its index's digest", form=platforms(), pinned=True),
    with_word(
        "untyped-manifest",
        "whose manifest has no media type",
        form=lambda builder, tars, config: builder.image(tars, config, typed=False),
    ),
    with_word("bearer-token", "from a registry that hands out tokens", guard="token"),
    with_word(
        "redirected-layers", "from a registry that redirects to its layers", guard="redirect"
    ),
]

_VARIABLES = {
    "EQUALS": "a=b=c",
    "SPACES": " a  b ",
    "LINES": "a\nb",
    "my.name": "ü",
    "LONG": "x" * 9999,
}
SETTINGS = [
    # containerd/cri#809
    Odd(
        "empty-declared-volume",
        "that declares an empty volume of its user's",
        {"owner /data": "1000:1001", "mode /data": "40750", "writes /data": "true"},
        [tar(folder("data", 0o750, APP))],
        {"User": "1000", "Volumes": {"/data": {}}},
        {"securityContext": {"readOnlyRootFilesystem": True}},
    ),
    Odd(
        "odd-declared-volumes",
        "that declares volumes behind a link, at no folder, and where the pod has its own",
        {"text /linked/seed": "sown", "writes /linked": "true", "writes /new": "true"}
        | {"text /taken/word": GIVEN},
        [tar(file("srv/seed", "sown"), link("linked", "/srv"), file("taken/word", "hidden"))],
        {"Volumes": {"/linked": {}, "/new/": {}, "/taken": {}}},
        {"securityContext": {"readOnlyRootFilesystem": True}} | mounting("/taken"),
    ),
    Odd(
        "absent-working-folder",
        "whose working folder does not exist",
        {"folder": "/srv/new"},
        config={"WorkingDir": "/srv/new", "User": "1000"},
    ),
    Odd(
        "odd-variables",
        "with long and untidy environment variables",
        {f"env {name}": value for name, value in _VARIABLES.items()},
        config={"Env": ["EMPTY=", *(f"{name}={value}" for name, value in _VARIABLES.items())]},
    ),
    Odd(
        "relative-entrypoint",
        "whose entrypoint is relative to its working folder",
        {"folder": "/srv"},
        [tar(link("srv/start", "../probe"))],
        {"Entrypoint": ["./start", "view"], "WorkingDir": "/srv"},
    ),
    with_word(
        "large-label",
        "with a label of 20 kB, as buildpacks write",
        config={"Labels": {"io.buildpacks.build.metadata": "x" * 20000}},
    ),
    Odd(
        "stop-signal",
        "that names the signal to stop it with",
        {"signal": "quit"},
        config={"StopSignal": "SIGQUIT"},
        # Nothing listens there, so the kubelet stops the container.
        container={
            "livenessProbe": {
                "tcpSocket": {"port": 9},
                "initialDelaySeconds": 2,
                "periodSeconds": 1,
                "failureThreshold": 1,
            }
        },
    ),
]
