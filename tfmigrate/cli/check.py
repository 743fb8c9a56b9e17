from __future__ import annotations

import sys
from typing import Any

import click

from tfmigrate.cli.options import FORMATS, format_option, migration_options, plan_for


@click.command()
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@migration_options
@format_option(*FORMATS)
def check(paths: tuple[str, ...], output_format: str, **options: Any) -> None:
    """List findings and write nothing.

    PATH is a file or a folder (default: the working directory). `-` reads standard input.

    Exits with 0 when there are no findings, with 1 when there are, and with 2 if a file could not be read or parsed.
    """
    from tfmigrate.cli import output
    from tfmigrate.reporting.report import Report

    plan = plan_for(paths, **options)
    output.show_report(Report(plan, "check"), output_format)
    sys.exit(2 if plan.errors else 1 if plan.findings else 0)
