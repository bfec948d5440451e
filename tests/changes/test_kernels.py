"""What `diff` says of two images' kernels."""

import pytest
from tar_images import TarImage

from bootgate.changes import compare, outline

OLD, NEW = "6.8.0-9-generic", "6.8.0-10-generic"


def between(old, new):
    with compare.comparing(TarImage("old", old), TarImage("new", new)) as comparison:
        return comparison.difference()


def kernel(release, options="CONFIG_VETH=m\n", loadable=("veth",), built_in=()):
    folder = f"/usr/lib/modules/{release}"
    return {
        f"/boot/config-{release}": f'CONFIG_CC_VERSION_TEXT="gcc for {release}"\n{options}',
        f"{folder}/modules.builtin": "".join(f"kernel/net/{name}.ko\n" for name in built_in),
        **{f"{folder}/kernel/net/{name}.ko.zst": f"\0{release}" for name in loadable},
    }


def listed(changes):
    return [f"{each.name}: {each.summary}" for each in changes]


def test_options_and_modules_are_compared_across_releases_and_losses_come_first():
    old = kernel(OLD, "CONFIG_A=y\nCONFIG_NFT_CT=m\nCONFIG_VETH=m\n", ("nft_ct", "veth", "a-b"))
    options = "CONFIG_A=m\n# CONFIG_NFT_CT is not set\nCONFIG_VETH=y\n"

    # The old kernel stays installed beside the new one.
    found = between(old, old | kernel(NEW, options, ("a_b",), ("veth",)))

    assert listed(found.kernel.options) == [
        *("CONFIG_NFT_CT: m → absent", "CONFIG_VETH: m → y", "CONFIG_A: y → m")
    ]
    assert listed(found.kernel.modules) == [
        "nft_ct: loadable → absent",
        "veth: loadable → built in",
    ]
    first = outline.items(found)[0]
    assert (first.what, first.summary) == ("kernel modules", f"2 changed, in {OLD} → {NEW}")


def test_a_new_release_with_nothing_else_new_and_an_image_without_a_kernel_give_nothing():
    assert between(kernel(OLD), kernel(NEW)).kernel is None
    assert between({"/etc/a": ""}, kernel(NEW)).kernel is None


@pytest.mark.parametrize(
    "files",
    [
        {"/boot/grub/grub.cfg": "menuentry {{\n\tlinux\t/vmlinuz-{release} {line} $more\n}}"},
        {"/boot/grub/grub.cfg": "linux /vmlinuz \\\r\n {line}\r\nlinux /vmlinuz.old single\r\n"},
        {
            "/boot/loader/entries/0-rescue-{release}.conf": "options rescue\n",
            "/boot/loader/entries/id-{release}.conf": "title x\noptions $kernelopts\n",
            "/boot/grub2/grub.cfg": '  set kernelopts="quiet"\n',
            "/boot/grub2/grubenv": "# GRUB Environment Block\nkernelopts={line}\n####",
        },
        {"/boot/extlinux/extlinux.conf": "LABEL x\n  APPEND {line}\n"},
        {"/etc/kernel/cmdline": "{line}\n"},
    ],
)
def test_boot_arguments_are_those_of_the_entry_that_boots(files):
    def image(release, line):
        named = {"release": release, "line": line}
        return kernel(release) | {p.format(**named): x.format(**named) for p, x in files.items()}

    old = image(OLD, "root=UUID=1a-2b ro console=tty0 console=ttyS0")
    new = image(NEW, "root=UUID=3c-4d console=tty0 cgroup_disable=memory")

    assert listed(between(old, new).kernel.arguments) == [
        "cgroup_disable: absent → memory",
        "ro: set → absent",
        "console: tty0 ttyS0 → tty0",
    ]


@pytest.mark.parametrize(
    ("mode", "hidden"), [(0o600, ("hunter2", "tenant7")), (0o644, ("hunter2",))]
)
def test_arguments_keep_their_secrets(mode, hidden):
    def image(line):
        return kernel(OLD) | {
            "/boot/grub/grub.cfg": {"content": f"linux /k {line}\n", "mode": mode}
        }

    found = between(image("ro"), image("ro rd.iscsi.password=hunter2 site=tenant7 ipv6.disable=1"))

    assert "ipv6.disable: absent → 1" in listed(found.kernel.arguments)
    assert [each for each in ("hunter2", "tenant7") if each not in found.model_dump_json()] == [
        *hidden
    ]
