"""Which findings may end a run."""

from types import SimpleNamespace

import pytest

from bootgate.inspection.diagnosis.ranking import rank
from bootgate.inspection.rule import cause

ABOUT = SimpleNamespace(nodes=[], faults=[], settling=False)


@pytest.mark.parametrize("is_vital", [False, True])
def test_a_job_ends_the_run_only_if_the_cluster_needs_what_it_broke(is_vital):
    job = cause("job-interferes", "worker", "stops it", explains=("addon-exits",), fits=True)
    addon = cause("addon-exits", "worker", "exits", permanent=True, aside=not is_vital)

    first, second = rank([addon, job], ABOUT)

    assert (first.id, second.consequence_of) == ("job-interferes", "job-interferes")
    assert first.ends_the_wait == is_vital
