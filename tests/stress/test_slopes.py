"""What counts as a leak."""

import pytest

from bootgate.core.errors import HostError
from bootgate.stress import census, slopes
from bootgate.stress.census import Census

MEMORY = "memory of kubelet.service"


def things(*names):
    return Census({"mounts": {(name, 0) for name in names}}, {})


def judged(rounds, last):
    """Each letter is a mount."""
    (series,) = slopes.of_things([things(*each) for each in rounds], things(*last))
    return series


@pytest.mark.parametrize(
    ("rounds", "last", "leaks"),
    [
        pytest.param(["a", "ab", "abc", "abcd", "abcde"], "abcde", True, id="one each round"),
        pytest.param(["a", "ab", "ab", "abd", "abde"], "abde", True, id="most rounds"),
        pytest.param(["wxyz", "xyzb", "yzbc", "zbcd", "bcde"], "bcde", True, id="as old ones go"),
        pytest.param(["a", "abcdef", "abcdef", "abcdef", "abcdef"], "abcdef", False, id="one step"),
        pytest.param(["a", "ab", "abc", "abcd", "abcde"], "a", False, id="late clean-up"),
        pytest.param(["a", "b", "c", "d", "e"], "e", False, id="replaced each round"),
        pytest.param(["a", "a", "a", "a", "a"], "avwxyz", False, id="another test's pods"),
    ],
)
def test_only_what_most_rounds_leave_for_good_is_a_leak(rounds, last, leaks):
    assert judged(rounds, last).leaks == leaks


def test_plot_has_what_was_seen_and_what_stayed():
    series = judged(["a", "abx", "abxcy", "abxcyd", "abxcyde"], "abcde")

    assert (series.seen, series.kept, series.slope) == ([1, 3, 5, 6, 7], [1, 2, 3, 4, 5], 1)


@pytest.mark.parametrize(
    ("seen", "last", "leaks"),
    [
        pytest.param([30, 50, 70, 90, 110], 110, True, id="steady"),
        pytest.param([30, 50, 48, 90, 110], 105, True, id="one collection"),
        pytest.param([30, 50, 70, 90, 110], 35, False, id="given back"),
        pytest.param([30, 110, 111, 110, 112], 112, False, id="one step"),
        pytest.param([30, 32, 33, 35, 36], 36, False, id="a heap's own growth"),
        pytest.param([30, 50, 70, 90, 110, 112, 110, 113, 111], 111, False, id="long warm-up"),
    ],
)
def test_memory_leaks_if_it_rises_to_the_end_and_stays(seen, last, leaks):
    *rounds, after = (Census({}, {MEMORY: each}) for each in (*seen, last))

    assert [each.leaks for each in slopes.of_amounts(rounds, after, 3, 4)] == [leaks]


def test_example_has_no_id_and_no_rule():
    rule = '-A SITE-IN -s 10.0.0.1/32 -m comment --comment "hunter2" -j ACCEPT'
    path = "/run/containerd/runc/k8s.io/" + "0123456789abcdef" * 4

    assert census.example("firewall rules", rule) == "the chain SITE-IN"
    assert census.example("state files and folders", path) == "/run/containerd/runc/k8s.io/*"


def test_rule_of_felix_is_known_again_when_others_come_before_it():
    rule = '-A cali-from-wl-dispatch -i {0} -m comment --comment "cali:{1}" -g cali-fw-{0}'
    first, moved, other = (
        census.rule_name(rule.format(*each))
        for each in (
            ("cali7c5a4c385b0", "3n5JcjgYSs1gp4ap"),
            ("cali7c5a4c385b0", "PxwYSNIMtnyt3-Py"),
            ("calid90d3bc910f", "3n5JcjgYSs1gp4ap"),
        )
    )

    assert first == moved != other


def test_list_that_failed_is_no_clean_up():
    with pytest.raises(HostError, match="mounts could not be listed"):
        judged(["a", "ab", "abc", "abcd", "abcde"], "")
