"""The one place that applies fixes.

In each pass a file takes the fixes of one rule, so every rule analyses code that already holds the fixes before it.
Overlapping fixes wait for the next pass.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from tfmigrate.analysis.project import Module, Project
from tfmigrate.analysis.scopes import scope, undefined_names
from tfmigrate.editing.fix import Diagnostic, Edit, Fix, Refusal, Span
from tfmigrate.engine.history import History
from tfmigrate.engine.suppression import is_silenced
from tfmigrate.errors import SourceError
from tfmigrate.results import FileError, Finding
from tfmigrate.source.document import Source
from tfmigrate.transforms.catalog import Rule

MAX_PASSES = 40


@dataclass
class Outcome:
    changed: dict[str, bytes] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    remaining: list[Finding] = field(default_factory=list)
    """The findings that were not applied, placed in the migrated files."""
    errors: list[FileError] = field(default_factory=list)
    examined: set[str] = field(default_factory=set)


@dataclass(frozen=True, eq=False)
class _Raised:
    rule: Rule
    path: str
    diagnostic: Diagnostic

    @property
    def edits(self) -> Sequence[Edit]:
        return self.diagnostic.outcome.edits if isinstance(self.diagnostic.outcome, Fix) else ()


def migrate(
    files: Mapping[str, bytes],
    targets: Sequence[str],
    rules: Sequence[Rule],
    unsafe: bool,
    accept: Callable[[Finding], bool] | None = None,
) -> Outcome:
    """Migrate `targets` in memory. `accept` may turn down a fix that would be applied."""
    return _Run(Project(files), targets, rules, unsafe, accept).finish()


class _Run:
    def __init__(
        self,
        project: Project,
        targets: Sequence[str],
        rules: Sequence[Rule],
        unsafe: bool,
        accept: Callable[[Finding], bool] | None,
    ) -> None:
        self.project = project
        self.targets = dict.fromkeys(targets)
        self.rules = rules
        self.unsafe = unsafe
        self.accept = accept
        self.history = History(project)
        self.outcome = Outcome()
        self.open: dict[str, list[_Raised]] = {}
        self.crashed: set[tuple[str, str]] = set()
        self.declined: set[tuple[str, Span]] = set()

    def finish(self) -> Outcome:
        stale = set(self.targets)
        for _ in range(MAX_PASSES):
            for path in self.targets:
                self._check(path, path in stale)
            chosen = self._choose()
            if not chosen:
                break
            stale = self._apply(chosen) | {path for path, raised in self.open.items() if raised}
        else:
            for path in sorted({raised.path for raised in chosen}):
                self.outcome.errors.append(FileError(path, f"internal error: no end after {MAX_PASSES} passes"))
        for raised in (raised for found in self.open.values() for raised in found):
            self.outcome.findings.append(self.history.finding(raised.rule.name, raised.diagnostic, applied=False))
            self.outcome.remaining.append(History(self.project).finding(raised.rule.name, raised.diagnostic, False))
        for findings in (self.outcome.findings, self.outcome.remaining):
            findings.sort(key=lambda f: (f.path, f.cell or 0, f.line, f.column, f.rule))
        self.outcome.errors = sorted(set(self.outcome.errors), key=lambda error: (error.path, error.message))
        return self.outcome

    def _check(self, path: str, stale: bool) -> None:
        self.open[path] = found = []
        for rule in self.rules:
            if not (stale or rule.follows_other_files) or (rule.name, path) in self.crashed:
                continue
            if not rule.concerns(self.project.files[path]):
                continue
            self.outcome.examined.add(path)
            module = self.project.load(path)
            if isinstance(module, SourceError):
                self.outcome.errors.append(FileError(path, module.message))
                return
            try:
                heard = [d for d in rule.check(module) if not is_silenced(self.project, rule.name, d)]
                found += [_Raised(rule, path, self._within_targets(d)) for d in heard]
            except Exception as error:
                self._crash(rule, path, f"{type(error).__name__}: {error}")
            if not self.accept and any(map(self._is_wanted, found)):
                return

    def _crash(self, rule: Rule, path: str, what: str) -> None:
        self.crashed.add((rule.name, path))
        self.outcome.errors.append(FileError(path, f"internal error in {rule.name}: {what}"))

    def _within_targets(self, diagnostic: Diagnostic) -> Diagnostic:
        edits = diagnostic.outcome.edits if isinstance(diagnostic.outcome, Fix) else ()
        outside = next((edit for edit in edits if edit.path not in self.targets), None)
        if outside is None:
            return diagnostic
        why = "The fix must change this file too, and it is skipped or not among the paths. Run tfmigrate on both."
        return replace(
            diagnostic, outcome=Refusal("outside-paths", Span(outside.path, outside.start, outside.end), why)
        )

    def _is_wanted(self, raised: _Raised) -> bool:
        outcome = raised.diagnostic.outcome
        return isinstance(outcome, Fix) and (outcome.safe or self.unsafe)

    def _is_accepted(self, raised: _Raised) -> bool:
        if self.accept is None:
            return True
        key = (raised.rule.name, self.history.original(raised.diagnostic.at))
        if key not in self.declined and self.accept(self.history.finding(raised.rule.name, raised.diagnostic, False)):
            return True
        self.declined.add(key)
        return False

    def _choose(self) -> list[_Raised]:
        wanted = [raised for found in self.open.values() for raised in found if self._is_wanted(raised)]
        owners: dict[str, tuple[Rule, str]] = {}
        taken: dict[str, list[Edit]] = defaultdict(list)
        chosen = []
        for raised in sorted(wanted, key=lambda raised: self.rules.index(raised.rule)):
            author = (raised.rule, raised.path)
            if any(owners.get(edit.path, author) != author for edit in raised.edits):
                continue
            if any(_collide(edit, other) for edit in raised.edits for other in taken[edit.path]):
                continue
            if self._is_accepted(raised):
                chosen.append(raised)
                for edit in raised.edits:
                    owners[edit.path] = author
                    taken[edit.path].append(edit)
        return chosen

    def _apply(self, chosen: list[_Raised]) -> set[str]:
        by_author: dict[tuple[Rule, str], list[_Raised]] = defaultdict(list)
        for raised in chosen:
            by_author[raised.rule, raised.path].append(raised)
        results: list[tuple[Module, list[Edit]]] = []
        for (rule, path), group in by_author.items():
            by_file: dict[str, list[Edit]] = defaultdict(list)
            for edit in (edit for raised in group for edit in raised.edits):
                by_file[edit.path].append(edit)
            try:
                results += [(self._rewritten(target, edits), edits) for target, edits in by_file.items()]
            except (SourceError, ValueError) as error:
                self._crash(rule, path, f"its fix was dropped, because it would break the code ({error})")
            else:
                self.outcome.findings += [self.history.finding(rule.name, r.diagnostic, applied=True) for r in group]
        for module, edits in results:
            self.history.record(module.source, edits)
            self.project.replace(module)
            self.outcome.changed[module.path] = module.source.data
        return {module.path for module, _ in results}

    def _rewritten(self, path: str, edits: list[Edit]) -> Module:
        old = self.project.module(path)
        assert old is not None
        new = Module(Source(path, old.source.rewrite(edits)), self.project)
        if not scope(new.tree).star_imports and (names := undefined_names(new) - undefined_names(old)):
            raise SourceError(path, f"undefined name {min(names)}")
        return new


def _collide(one: Edit, other: Edit) -> bool:
    """Touching counts: two deletions side by side could empty a block."""
    return one.start <= other.end and other.start <= one.end
