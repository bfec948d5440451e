"""What an upgrade in place removes, and when."""

from tar_images import TarImage, link

from bootgate.changes import compare
from bootgate.rollout import packages


def test_only_a_folder_in_the_way_goes_before_the_new_files_are_there(tmp_path):
    old = {"/usr/lib/libpcre.so.3": "a", "/usr/share/doc/a/README": "a", "/etc/hosts": "a"}
    new = {"/usr/lib/libpcre2.so.0": "b", "/usr/share/doc/a": link("b")}
    new["/usr/share/doc/b/README"] = "b"

    with compare.comparing(TarImage("old", old), TarImage("new", new)) as comparison:
        found = packages.of(comparison, tmp_path)

    assert found.in_the_way == ["/usr/share/doc/a"]
    assert found.removed == ["/usr/lib/libpcre.so.3"]
