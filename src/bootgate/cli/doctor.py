"""bootgate doctor"""

import click

from bootgate.core.errors import HostError
from bootgate.machines import doctor


@click.command("doctor")
def command() -> None:
    """Say what this host offers, and give the command that fixes what it lacks."""
    checks = doctor.examine()
    for check in checks:
        state = "ok" if check.ok else "MISSING" if check.required else "note"
        click.echo(f"{state:8}{check.name}: {check.found}")
        if check.fix:
            click.echo(f"{'':8}fix: {check.fix}")
    if any(check.required and not check.ok for check in checks):
        raise SystemExit(HostError.exit_code)
