"""A finished run, as every format sees it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from tfmigrate.reporting.escaping import printable, printable_text
from tfmigrate.results import FileError, Finding, Place, ProposedFix, name_of
from tfmigrate.transforms.catalog import rule_named

if TYPE_CHECKING:
    from tfmigrate.api import Plan, Result


@dataclass(frozen=True)
class Report:
    plan: Plan
    mode: Literal["check", "dry-run", "run"]
    write_errors: tuple[FileError, ...] = ()

    @property
    def errors(self) -> tuple[FileError, ...]:
        return (*self.plan.errors, *self.write_errors)

    @cached_property
    def migrated(self) -> list[Finding]:
        """What `run` takes care of, placed in the files as they were given."""
        return [finding for finding in self.plan.findings if finding.applied]

    @cached_property
    def left(self) -> list[Finding]:
        """What it does not, placed in the files as they are now."""
        if self.mode == "run":
            return list(self.plan.remaining)
        return [finding for finding in self.plan.findings if not finding.applied]

    @property
    def findings(self) -> list[Finding]:
        return [*self.migrated, *self.left] if self.mode == "run" else list(self.plan.findings)

    @property
    def open(self) -> list[Finding]:
        """What is wrong in the files as they are now."""
        return self.left if self.mode == "run" else self.findings

    @property
    def waiting(self) -> list[Finding]:
        return [finding for finding in self.left if finding.fix and not self.is_allowed(finding.fix)]

    @property
    def declined(self) -> list[Finding]:
        return [finding for finding in self.left if finding.fix and self.is_allowed(finding.fix)]

    @property
    def refused(self) -> list[Finding]:
        return [finding for finding in self.left if not finding.fix]

    def is_allowed(self, fix: ProposedFix) -> bool:
        return fix.safety == "safe" or self.plan._settings.unsafe

    def lone_fix(self, finding: Finding) -> ProposedFix | None:
        """The finding's fix as it is with no other fix applied, or None if it needs another."""
        written = self.mode == "run" and all(error.path != finding.path for error in self.write_errors)
        if finding.fix is None or (written and not finding.applied):
            return finding.fix
        return self.plan._lone_fixes.get(finding._identity)

    def suggestion(self, finding: Finding) -> ProposedFix | None:
        """The fix to put behind a button: it needs no other, is within the user's choice of safety, and is text."""
        fix = self.lone_fix(finding)
        if fix is None or not self.is_allowed(fix) or not fix.edits:
            return None
        try:
            for change in fix.changes:
                change.before.decode()
        except UnicodeDecodeError:
            return None
        return fix

    def how_to_apply(self, finding: Finding) -> str:
        assert finding.fix is not None
        follows = finding.applied and self.lone_fix(finding) is None
        warning = " It follows from other fixes: do not make it by hand without them." * follows
        return f"{finding.fix.safety}; {command_for([finding])} applies it.{warning}"

    def full_message(self, finding: Finding) -> str:
        """All that a finding says, for formats with one text field."""
        cell = f"Cell {finding.cell}, line {finding.line}: " if finding.cell else ""
        if finding.fix is None:
            return f"{cell}{finding.message}\nNeeds a person: {finding.reason}"
        return "\n".join([f"{cell}{finding.message}", f"Fix: {self.how_to_apply(finding)}", *finding.fix.notes])

    def in_file(self, place: Place) -> tuple[int, int | None, int | None]:
        """Line, column and end column for a tool that takes a notebook for a JSON file."""
        if place.cell is None:
            return place.line, place.column, place.end_column
        from tfmigrate.source.display import line_in_notebook

        written = (change.after for change in self.plan.changes if change.path == place.path and self.mode == "run")
        data = next(written, None) or self.plan._found.files[place.path]
        return line_in_notebook(data, place.cell, place.line), None, None


def why_refused(finding: Finding) -> str:
    """The reason without the blocker's place in front."""
    assert finding.reason is not None and finding.blocker is not None
    return finding.reason.removeprefix(f"{name_of(finding.blocker)}: ")


def not_applied(result: Result, path: str) -> list[str]:
    """Warnings for a host tool to show, placed in the migrated code."""
    warnings = []
    for finding in result._plan.remaining:
        why = "The fix is unsafe, and waits for the unsafe option."
        if finding.blocker:
            why = f"Line {finding.blocker.line}: {why_refused(finding)}"
        warnings.append(
            f"{printable(path)}:{finding.line}: {finding.rule}: {printable_text(f'{finding.message} {why}')}"
        )
    return warnings


def command_for(findings: Sequence[Finding]) -> str:
    """The command that applies these findings' fixes."""
    opt_in = ",".join(sorted({finding.rule for finding in findings if not rule_named(finding.rule).default}))
    unsafe = any(finding.fix and finding.fix.safety == "unsafe" for finding in findings)
    return f"`tfmigrate run{f' --extend-select {opt_in}' * bool(opt_in)}{' --unsafe-fixes' * unsafe}`"


def counted(number: int, one: str, many: str | None = None) -> str:
    return f"{number} {one if number == 1 else many or one + 's'}"
