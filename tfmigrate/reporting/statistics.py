"""Counts that size a migration."""

from __future__ import annotations

from collections import Counter
from typing import Any

from click import style

from tfmigrate.reporting.report import Report


def count(report: Report) -> list[dict[str, Any]]:
    """One row for each rule with findings, the busiest first."""
    rows = []
    for rule, total in _most_first(Counter(finding.rule for finding in report.findings)):
        findings = [finding for finding in report.findings if finding.rule == rule]
        grades = Counter(finding.fix.safety if finding.fix else "refused" for finding in findings)
        row: dict[str, Any] = {"rule": rule, "findings": total, "files": len({finding.path for finding in findings})}
        row |= {grade: grades[grade] for grade in ("safe", "unsafe", "refused")}
        rows.append(row | {"causes": dict(_most_first(Counter(f.cause for f in findings if f.cause)))})
    return rows


def _most_first(counts: Counter[str]) -> list[tuple[str, int]]:
    return sorted(counts.items(), key=lambda item: (-item[1], item[0]))


def render(report: Report) -> str:
    rows = count(report)
    if not rows:
        return ""
    columns = ("findings", "files", "safe", "unsafe", "refused")
    width = max(len(row["rule"]) for row in rows)
    lines = [style(f"{'rule':{width}}" + "".join(f"  {column}" for column in columns), bold=True)]
    lines += [f"{row['rule']:{width}}" + "".join(f"  {row[c]:{len(c)}}" for c in columns) for row in rows]
    causes = [f"{row['rule']:{width}}  {n:7}  {cause}" for row in rows for cause, n in row["causes"].items()]
    if causes:
        lines += ["", style(f"{'rule':{width}}  refused  cause", bold=True), *causes]
    return "\n".join(lines) + "\n"
