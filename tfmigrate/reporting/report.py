"""A finished run, as every format sees it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from tfmigrate.api import Plan
    from tfmigrate.results import Finding


@dataclass(frozen=True)
class Report:
    plan: Plan
    mode: Literal["check", "dry-run", "run"]

    @cached_property
    def migrated(self) -> list[Finding]:
        return [finding for finding in self.plan.findings if finding.applied]

    @cached_property
    def left(self) -> list[Finding]:
        """What no fix takes care of, placed in the files as they are now."""
        if self.mode == "run":
            return list(self.plan.remaining)
        return [finding for finding in self.plan.findings if not finding.applied]

    @cached_property
    def findings(self) -> list[Finding]:
        return sorted([*self.migrated, *self.left], key=lambda f: (f.path, f.cell or 0, f.line, f.column, f.rule))

    @property
    def waiting(self) -> list[Finding]:
        return [finding for finding in self.left if finding.fix]

    @property
    def refused(self) -> list[Finding]:
        return [finding for finding in self.left if not finding.fix]


def place(finding: Finding) -> str:
    cell = f"cell {finding.cell}:" if finding.cell else ""
    return f"{finding.path}:{cell}{finding.line}:{finding.column}"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 'es' if noun.endswith('x') else 's'}"
