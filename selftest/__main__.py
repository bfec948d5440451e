"""What `make prove`, `make bench` and `make soak` run."""

import click

from bootgate import cli
from selftest import measure
from selftest.prove.command import command as prove

cli.main(click.Group(commands=[prove, measure.bench, measure.soak]), "python -m selftest")
