"""The faults are well formed, and give nothing away."""

import subprocess
from pathlib import Path

import pytest

from selftest import prove
from selftest.prove import catalogue, fault_options, scenarios
from selftest.prove.sabotage import nodes

FAULTS = catalogue.faults()


def test_names_are_unique_and_the_catchers_are_all_the_scenarios():
    catchers = {scenarios.function_of(name) for fault in FAULTS for name in fault.catchers}

    assert len({fault.name for fault in FAULTS}) == len(FAULTS)
    assert catchers == set(scenarios.files())


@pytest.mark.parametrize("fault", [each for each in FAULTS if each.boot], ids=lambda f: f.name)
def test_options_of_a_boot_are_valid_and_do_not_name_the_fault(fault, tmp_path_factory):
    folder = tmp_path_factory.mktemp("boot")
    options = fault_options.boot_options(
        fault_options.plain_options(fault, None), fault.boot, folder
    )

    options.resolve()

    given = " ".join([*options.argv(), *(file.read_text() for file in folder.iterdir())])
    assert fault.name not in given.replace("_", "-")


def test_scripts_parse_and_reach_a_node_without_comments():
    for file in (Path(prove.__file__).parent / "scripts").iterdir():
        script = nodes.script(file.stem)

        subprocess.run(["sh", "-n"], input=script.encode(), check=True)
        assert "# " not in script
        assert script.count("#!") == file.read_text().count("#!")
        assert not [fault.name for fault in FAULTS if fault.name in script]
