"""Puts a report on the right streams."""

from __future__ import annotations

import importlib
import os
import sys

import click

from tfmigrate.reporting import text
from tfmigrate.reporting.report import Report


def show(styled: str, err: bool = False) -> None:
    """Text for a person: coloured only on a terminal, and never an encoding error."""
    if styled:
        encoding = (sys.stderr if err else sys.stdout).encoding or "utf-8"
        styled = styled.encode(encoding, "backslashreplace").decode(encoding)
        click.echo(styled, err=err, color=False if os.environ.get("NO_COLOR") else None)


def write(data: bytes) -> None:
    """Bytes for a program, untouched by the locale."""
    click.echo(data, nl=False)


def show_patch(patch: str) -> None:
    if sys.stdout.isatty():
        show(text.coloured_patch(patch))
    else:
        write(patch.encode(errors="surrogateescape"))


def show_report(report: Report, output_format: str, stdout_taken: bool = False) -> None:
    if output_format == "text":
        show(text.render(report), err=stdout_taken)
    else:
        write(importlib.import_module(f"tfmigrate.reporting.{output_format}").render(report).encode())
    show(text.summary(report), err=True)
