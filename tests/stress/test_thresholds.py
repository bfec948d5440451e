"""The eviction settings that a small node's kubelet gets, and the sizes that follow from them."""

import pytest

from bootgate.stress import thresholds
from bootgate.stress.thresholds import DISK, MEMORY, PIDS, Threshold

KINDS = {"nodefs.available": "0%", "nodefs.inodesFree": "0%", "imagefs.available": "0%"}


def hard(file, supply_pids=False):
    return thresholds.as_on_a_machine(file, supply_pids=supply_pids)["evictionHard"]


@pytest.mark.parametrize("file", [{"evictionHard": KINDS}, {}])
def test_kubelets_defaults_come_back_but_for_the_hosts_disk(file):
    assert hard(file) == {
        MEMORY: "100Mi",
        DISK: "10%",
        "nodefs.inodesFree": "5%",
        "imagefs.available": "0%",
    }


def test_users_own_map_drops_the_defaults_as_on_a_machine_unless_it_asks_for_them():
    file = {"evictionHard": KINDS | {MEMORY: "5%"}}

    assert hard(file) == {MEMORY: "5%", "imagefs.available": "0%"}
    merged = hard(file | {"mergeDefaultEvictionSettings": True}, supply_pids=True)
    assert (merged[MEMORY], merged[DISK], merged[PIDS]) == ("5%", "10%", "200")


@pytest.mark.parametrize("off", ["0%", "100%", "0", "0Mi", ""])
def test_every_spelling_of_none_is_no_threshold(off):
    assert not thresholds.acting({"evictionHard": {MEMORY: off}}, MEMORY)


def test_soft_threshold_acts_after_its_grace_where_there_is_no_hard_one():
    config = {"evictionSoft": {MEMORY: "1Gi"}, "evictionSoftGracePeriod": {MEMORY: "2m"}}

    assert thresholds.acting(config, MEMORY) == Threshold(fixed=2**30, grace_seconds=120)


def test_node_is_large_enough_for_its_furthest_threshold_and_what_must_be_reclaimed():
    config = {
        "evictionHard": {DISK: "5%"},
        "evictionSoft": {DISK: "20%"},
        "evictionMinimumReclaim": {DISK: "200"},
    }

    assert thresholds.capacity_for(config, DISK, 600) == 1000
