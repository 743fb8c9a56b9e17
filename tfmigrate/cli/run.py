from __future__ import annotations

import sys
from typing import Any

import click

from tfmigrate.cli.options import FORMATS, STDIN, format_option, migration_options, plan_for, stdin_option


@click.command()
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@click.option("--dry-run", is_flag=True, help="Write nothing; print the patch.")
@click.option("--interactive", "-i", is_flag=True, help="Show each whole fix, and ask whether to apply it.")
@migration_options
@stdin_option
@format_option(*FORMATS)
def run(paths: tuple[str, ...], dry_run: bool, interactive: bool, output_format: str, **options: Any) -> None:
    """Rewrite files in place.

    PATH is a file or a folder (default: the working directory). `-` reads standard input and prints the migrated
    source.

    Exits with 0 when done, and with 2 if a file could not be read, parsed or written.
    """
    from tfmigrate.cli import output
    from tfmigrate.reporting.report import Report

    if interactive and STDIN in paths:
        raise click.UsageError(
            "--interactive reads its answers from standard input, so the source cannot come from there."
        )
    accept = None
    if interactive:
        from tfmigrate.cli.interactive import Reviewer

        accept = Reviewer().accepts
    plan = plan_for(paths, accept, **options)
    unwritten = () if dry_run or STDIN in paths else tuple(plan._write())
    report = Report(plan._without({error.path for error in unwritten}), "dry-run" if dry_run else "run", unwritten)
    if dry_run and output_format == "text":
        output.show_patch(plan.diff())
    elif STDIN in paths and output_format == "text":
        output.write(plan.changes[0].after if plan.changes else plan._found.files[options["stdin_filename"] or STDIN])
    output.show_report(report, output_format, stdout_taken=dry_run or STDIN in paths)
    sys.exit(2 if report.errors else 0)
