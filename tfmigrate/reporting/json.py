"""The JSON report, version 1."""

from __future__ import annotations

import json
from dataclasses import asdict
from typing import Any

from tfmigrate.reporting.report import Report
from tfmigrate.results import Finding


def render(report: Report) -> str:
    document = {
        "version": 1,
        "findings": [_finding(finding, report) for finding in report.findings],
        "errors": [asdict(error) for error in report.plan.errors],
    }
    return json.dumps(document, indent=2) + "\n"


def _finding(finding: Finding, report: Report) -> dict[str, Any]:
    fix = finding.fix and {
        "safety": finding.fix.safety,
        "notes": finding.fix.notes,
        "edits": [asdict(edit) for edit in finding.fix.edits],
    }
    return {
        "rule": finding.rule,
        "path": finding.path,
        "cell": finding.cell,
        "line": finding.line,
        "column": finding.column,
        "message": finding.message,
        "fix": fix,
        "applied": finding.applied and report.mode != "check",
        "reason": finding.reason,
        "cause": finding.cause,
    }
