"""What is wrong with a cluster and has not yet hurt, such as a stray file among its manifests."""

import pytest

from bootgate.testing import expect, has_no_lasting_fault


@pytest.mark.smoke
def test_converged_cluster_has_no_lasting_fault(cluster):
    """Diagnosis finds no lasting fault in the converged cluster.

    It runs alone, so that nothing which it finds can be another test's doing.
    """
    expect(has_no_lasting_fault(cluster))
