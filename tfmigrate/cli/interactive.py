"""Asks about each fix in turn."""

from __future__ import annotations

import sys

import click

from tfmigrate.cli.output import show, terminal_width
from tfmigrate.reporting import text
from tfmigrate.results import Finding
from tfmigrate.source.display import readable_diff

_ANSWERS = ("yes", "no", "all", "quit")
_HELP = """\
yes   apply this fix
no    leave this code as it is
all   apply this fix and all that follow
quit  keep the fixes accepted so far, and ask no more (Ctrl-C keeps none)"""


class Reviewer:
    def __init__(self) -> None:
        self._answer = ""

    def accepts(self, finding: Finding) -> bool:
        if self._answer not in ("all", "quit"):
            assert finding.fix is not None
            show(text.coloured_patch("".join(map(readable_diff, finding.fix.changes))) + "\n", err=True)
            show(text.headline(finding, "fix", terminal_width(sys.stderr)), err=True)
            self._answer = _ask()
        return self._answer in ("yes", "all")


def _ask() -> str:
    while True:
        show(click.style("Apply this fix? [y]es, [n]o, [a]ll, [q]uit: ", bold=True), err=True, end="")
        line = sys.stdin.buffer.readline().decode(errors="replace")
        show("\n", err=True, end="")
        if not line:
            return "quit"
        for answer in _ANSWERS:
            if line.strip().lower() in (answer, answer[0]):
                return answer
        show(_HELP, err=True)
