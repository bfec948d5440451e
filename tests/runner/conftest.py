import textwrap

import pytest


@pytest.fixture
def collect(pytester):
    """The tests of a file as the plugin selects them. Nothing is booted."""

    def items(source, *options):
        pytester.makepyfile(test_own=f"import pytest\n{textwrap.dedent(source)}")
        plugins = ["-p", "bootgate.plugin.hooks", "-p", "no:pytest11.testinfra"]
        _, recorder = pytester.inline_genitems(*plugins, *options)
        assert not recorder.getfailedcollections()
        return recorder.getcall("pytest_collection_finish").session.items

    return items
