"""Reports for a person at a terminal."""

from __future__ import annotations

from click import style

from tfmigrate.reporting.escaping import printable, printable_lines
from tfmigrate.reporting.report import Report, counted, place
from tfmigrate.results import Finding


def render(report: Report) -> str:
    return "\n".join(describe(finding) for finding in report.findings)


def describe(finding: Finding) -> str:
    lines = [f"{style(printable(place(finding)), bold=True)}: {finding.rule}: {printable(finding.message)}"]
    lines.append(f"  {finding.line} | {printable(finding.source_line)}")
    if finding.fix:
        lines += [f"  {finding.fix.safety} fix", *(f"  note: {printable(note)}" for note in finding.fix.notes)]
    else:
        lines += [f"  {line}" for line in printable_lines(finding.reason or "")]
    return "\n".join(lines) + "\n"


def summary(report: Report) -> str:
    lines = [f"error: {printable(error.path)}: {printable(error.message)}" for error in report.plan.errors]
    verb = "Migrated" if report.mode == "run" else "Would migrate"
    lines.append(f"{verb} {counted(len(report.migrated), 'finding')} in {counted(len(report.plan.changes), 'file')}.")
    lines.append(f"{len(report.waiting)} waiting for --unsafe-fixes, {len(report.refused)} for a person.")
    return "\n".join(lines)


def coloured_patch(patch: str) -> str:
    colours = {"+": "green", "-": "red", "@": "cyan"}
    lines = printable_lines(patch) if patch else []
    return "\n".join(
        style(line, bold=True) if line.startswith(("--- ", "+++ ")) else style(line, fg=colours.get(line[:1]))
        for line in lines
    )
