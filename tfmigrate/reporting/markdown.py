"""A pull request's description."""

from __future__ import annotations

import re
from collections.abc import Iterator

from tfmigrate.reporting.markup import code_block, code_span, prose, sentence
from tfmigrate.reporting.report import Report, counted, how_to_apply, name_of, why_refused
from tfmigrate.results import Finding
from tfmigrate.source.display import readable_diff
from tfmigrate.transforms.catalog import Rule
from tfmigrate.version import __version__

_GRADES = {
    "safe": "The fix is graded safe: a working program keeps its meaning, and a broken one now does what it says.",
    "unsafe": "The fix is graded **unsafe**: it is probably what was meant, but it changes what the program computes "
    "or rests on an assumption.",
}


def render(report: Report) -> str:
    blocks = [["# Migrate TensorFlow 1 code"], [_introduction(report)]]
    if report.findings:
        blocks.append(list(_table(report)))
    if report.migrated:
        blocks.append(["## Changes"])
        for rule in report.plan._settings.rules:
            blocks += _changes(rule, [finding for finding in report.migrated if finding.rule == rule.name])
    if report.left or report.errors:
        blocks.append(["## Left for a person"])
        blocks += [_task(finding) for finding in report.left]
        blocks += [[f"- [ ] {code_span(e.path)} was not migrated: {sentence(e.message)}"] for e in report.errors]
    return "\n\n".join("\n".join(block) for block in blocks) + "\n"


def _introduction(report: Report) -> str:
    tool = f"tfmigrate {__version__}"
    left = len(report.left) + len(report.errors)
    rest = f"{counted(left, 'item is', 'items are')} left for a person." if left else "It found nothing else."
    skipped = len(report.plan._skipped)
    rest += f" {counted(skipped, 'file asks', 'files ask')} to be skipped." if skipped else ""
    if not report.migrated:
        return f"{tool} has no change to make. {rest}"
    fixes, files = counted(len(report.migrated), "change"), counted(len(report.plan.changes), "file")
    return f"{tool} {'made' if report.mode == 'run' else 'proposes'} {fixes} in {files}. {rest}"


def _table(report: Report) -> Iterator[str]:
    yield "| Rule | What it does | Changes | Fixes not applied | Need a person |"
    yield "|---|---|--:|--:|--:|"
    groups = (report.migrated, [*report.waiting, *report.declined], report.refused)
    for rule in report.plan._settings.rules:
        counts = [sum(finding.rule == rule.name for finding in group) for group in groups]
        if any(counts):
            yield f"| `{rule.name}` | {sentence(rule.summary)} | {' | '.join(map(str, counts))} |"


def _changes(rule: Rule, findings: list[Finding]) -> Iterator[list[str]]:
    if not findings:
        return
    yield [f"### `{rule.name}`"]
    yield [_rationale(rule)]
    for finding in findings:
        assert finding.fix is not None
        yield [f"#### {code_span(name_of(finding))}"]
        yield [f"**Why it is right.** {sentence(finding.message)} {_GRADES[finding.fix.safety]}"]
        yield code_block("".join(map(readable_diff, finding.fix.changes)), "diff")
        if finding.fix.notes:
            yield ["**What to check**", "", *(line for note in finding.fix.notes for line in _item(prose(note)))]


def _rationale(rule: Rule) -> str:
    """The first paragraph under "Why" on the rule's page. Its links lead nowhere from a pull request."""
    paragraph = rule.page().partition("\n## Why\n")[2].strip().partition("\n\n")[0]
    return re.sub(r"\[([^\]]+)\]\([^)]*\.md[^)]*\)", r"\1", paragraph)


def _task(finding: Finding) -> list[str]:
    lines = [f"[ ] {code_span(name_of(finding))} (`{finding.rule}`): {sentence(finding.message)}", ""]
    if finding.fix:
        lines.append(f"The fix is {how_to_apply(finding.fix)}")
        lines += [line for note in finding.fix.notes for line in ("", *prose(note))]
    elif finding.blocker:
        lines += [f"Blocked by {code_span(name_of(finding.blocker))}:", ""]
        lines += [*code_block(finding.blocker.source_line.strip()[:200], "python"), ""]
        lines += prose(why_refused(finding))
    return _item(lines)


def _item(lines: list[str]) -> list[str]:
    return [f"{'-' if index == 0 else ' '} {line}".rstrip() for index, line in enumerate(lines)]
