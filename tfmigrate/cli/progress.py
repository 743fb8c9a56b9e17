"""A progress bar for long runs on a terminal."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

_QUIET_SECONDS = 0.5
_SECONDS_A_FRAME = 0.1
_WIDTH = 24


@contextmanager
def progress_bar(wanted: bool) -> Iterator[Callable[[int, int], None] | None]:
    """click's own bar needs its total in advance, and here each pass adds to it."""
    due = time.monotonic() + _QUIET_SECONDS
    shown = ""

    def draw(done: int, total: int) -> None:
        nonlocal due, shown
        if time.monotonic() >= due:
            due = time.monotonic() + _SECONDS_A_FRAME
            shown = f"Checking [{'#' * (_WIDTH * done // total):-<{_WIDTH}}] {done}/{total}"
            click.echo(f"\r{shown}", nl=False, err=True)

    try:
        yield draw if wanted and sys.stderr.isatty() else None
    finally:
        if shown:
            click.echo(f"\r{' ' * len(shown)}\r", nl=False, err=True)
