from contextlib import closing

import pytest
from lab import Lab

from bootgate.core import paths


@pytest.fixture
def lab(tmp_path):
    """For runs with the usual cache."""
    with closing(Lab(paths.cache(), tmp_path)) as made:
        yield made
