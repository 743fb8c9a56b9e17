"""The command line."""

from __future__ import annotations

import sys

import click

from tfmigrate.api import migrate_paths
from tfmigrate.transforms.catalog import choose_rules


@click.group()
def main() -> None:
    """Migrate the hard parts of TensorFlow 1 code."""


@main.command()
@click.argument("paths", nargs=-1)
@click.option("--dry-run", is_flag=True)
@click.option("--unsafe-fixes", is_flag=True)
@click.option("--select")
@click.option("--extend-select", default="")
def run(paths: tuple[str, ...], dry_run: bool, unsafe_fixes: bool, select: str | None, extend_select: str) -> None:
    """Rewrite files in place."""
    rules = choose_rules(select.split(",") if select else None, None, filter(None, extend_select.split(",")))
    plan = migrate_paths(paths or ["."], [rule.name for rule in rules], unsafe=unsafe_fixes)
    if dry_run:
        sys.stdout.buffer.write(plan.diff().encode(errors="surrogateescape"))
    else:
        plan.apply()
    for finding in plan.findings:
        state = finding.fix.safety if finding.fix else f"[{finding.cause}] {finding.reason}"
        click.echo(f"{finding.path}:{finding.line}: {finding.rule}: {finding.message} {state}", err=True)
    for error in plan.errors:
        click.echo(f"{error.path}: {error.message}", err=True)
    sys.exit(2 if plan.errors else 0)
