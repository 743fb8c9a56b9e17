from __future__ import annotations

import sys
from typing import Any

import click

from tfmigrate.cli.options import FORMATS, STDIN, format_option, migration_options, plan_for


@click.command()
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@click.option("--dry-run", is_flag=True, help="Write nothing; print the patch.")
@migration_options
@format_option(*FORMATS)
def run(paths: tuple[str, ...], dry_run: bool, output_format: str, **options: Any) -> None:
    """Rewrite files in place.

    PATH is a file or a folder (default: the working directory). `-` reads standard input and prints the migrated
    source.

    Exits with 0 when done, and with 2 if a file could not be read, parsed or written.
    """
    from tfmigrate.cli import output
    from tfmigrate.reporting.report import Report

    plan = plan_for(paths, **options)
    if not dry_run and STDIN not in paths:
        plan.apply()
    report = Report(plan, "dry-run" if dry_run else "run")
    if dry_run and output_format == "text":
        output.show_patch(plan.diff())
    elif STDIN in paths and output_format == "text":
        output.write(plan.changes[0].after if plan.changes else plan._found.files[STDIN])
    output.show_report(report, output_format, stdout_taken=dry_run or STDIN in paths)
    sys.exit(2 if plan.errors else 0)
