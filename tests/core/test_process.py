import pytest

from bootgate.core import process


def test_a_command_that_timed_out_takes_no_output_from_the_next():
    for _ in range(200):
        with pytest.raises(process.CommandTimeout):
            process.run(["sh", "-c", "sleep 60; :"], timeout=0.005)

        assert process.run(["echo", "mine"], timeout=60).stdout == "mine\n"
