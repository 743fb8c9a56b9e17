"""Source in, source out, with the checks that hold for every migration."""

from dataclasses import dataclass
from textwrap import dedent

from tfmigrate.engine.passes import migrate
from tfmigrate.transforms.catalog import choose_rules


@dataclass
class Migrated:
    before: dict
    files: dict
    findings: list

    @property
    def code(self):
        return self.files["main.py"].decode()

    @property
    def changed(self):
        return self.files != self.before

    @property
    def causes(self):
        return [finding.cause for finding in self.findings if finding.cause]


def migrated(files, *rules, unsafe=False):
    """Migrate a dict of files, or the code of main.py, with these rules (default: the default ones)."""
    files = files if isinstance(files, dict) else {"main.py": files}
    before = {name: code if isinstance(code, bytes) else dedent(code).encode() for name, code in files.items()}
    targets = [name for name in before if name.endswith((".py", ".ipynb"))]
    chosen = choose_rules(rules or None)
    outcome = migrate({name: before[name] for name in targets}, targets, chosen, unsafe)
    assert not outcome.errors, outcome.errors
    after = before | outcome.changed
    again = migrate({name: after[name] for name in targets}, targets, chosen, unsafe)
    assert not again.errors, again.errors
    assert not again.changed, "a second run changed the code again"
    return Migrated(before, after, outcome.findings)


def assert_silent(files, *rules):
    assert migrated(files, *rules, unsafe=True).findings == []


def assert_refused(files, rule, cause):
    result = migrated(files, rule, unsafe=True)
    assert not result.changed, result.files
    assert cause in result.causes, result.findings
