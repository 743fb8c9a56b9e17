"""Runs a command on the old and the new code, and leaves nothing behind."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from tfmigrate.errors import UsageError
from tfmigrate.source.discovery import project_root
from tfmigrate.verify.comparison import Stopped, compare
from tfmigrate.verify.observed import Stop
from tfmigrate.verify.program import Program, ProgramError
from tfmigrate.verify.results import Failure, Run, Verification
from tfmigrate.verify.workspace import Workspace


@dataclass(frozen=True)
class Request:
    path: Path
    command: Sequence[str]
    seconds: float
    batches: int
    changes: Mapping[str, bytes] = field(default_factory=dict)
    """The migrated files, by their paths from the working directory."""
    before: Path | None = None
    after_python: str | None = None


def verify(request: Request, progress: Callable[[str], None] = lambda message: None) -> Verification:
    path = request.path.resolve()
    target = path if path.is_dir() else path.parent
    folder = _working_folder(target, request.command)
    project = Path(project_root(str(folder if target.is_relative_to(folder) else target), str(folder)))
    changes = {Path(name).resolve(): content for name, content in request.changes.items()}
    older = (target, request.before.resolve()) if request.before else None
    if older and older[1] == target:
        raise UsageError("--before names the present code itself. Give it an older copy.")
    python = _executable(request.after_python) if request.after_python else None
    result = Verification(list(request.command))
    with _interrupted_by_signals(), contextlib.ExitStack() as cleanup:
        made = tempfile.TemporaryDirectory(prefix="tfmigrate-", ignore_cleanup_errors=True)
        scratch = Path(cleanup.enter_context(made)).resolve()

        def launch(side: Literal["before", "after"]) -> Stopped:
            progress(f"Running the command on the code {side} the migration ...")
            # Names of one length, in case the length of a path finds its way into the data.
            room = scratch / {"before": "old", "after": "new"}[side]
            workspace = Workspace(project, room)
            workspace.fill(*(({}, older) if side == "before" else (changes, None)))
            program = Program(side, workspace, room, request.seconds)
            cleanup.callback(_report_writes, workspace, result)
            cleanup.callback(program.stop)
            stop = Stop.parse(program.start(request.command, folder, python if side == "after" else None))
            place = f"{_shown(project / stop.stopped_at[0])}:{stop.stopped_at[1]}" if stop.stopped_at else None
            setattr(result, side, Run(stop.python, stop.tensorflow, place))
            _check_what_ran(program, stop, python if side == "after" else None)
            return Stopped(program, stop, lambda name: _shown(project / name))

        try:
            before, after = launch("before"), launch("after")
            progress("Drawing batches ...")
            result.notes += _notes(before, after, changes, older is not None)
            for outcome in compare(before, after, request.batches):
                if isinstance(outcome, str):
                    result.notes.append(outcome)
                else:
                    result.pipelines.append(outcome)
        except ProgramError as error:
            result.errors.append(error.failure)
    if not result.pipelines and not result.errors:
        result.errors.append(Failure(None, "the program has no pipeline that can be compared"))
    return result


def _shown(path: Path) -> str:
    return Path(os.path.relpath(path)).as_posix()


def _working_folder(target: Path, command: Sequence[str]) -> Path:
    """Where the user stands, unless the command only makes sense in the folder that they named."""
    here = Path.cwd().resolve()
    scripts = [word for word in command if word.endswith((".py", ".sh")) and not os.path.isabs(word)]
    if any((here / word).exists() for word in scripts) and target.is_relative_to(here):
        return here
    if here.is_relative_to(target):
        return here
    is_inside = target.is_relative_to(here) and not any((target / word).exists() for word in scripts)
    return here if is_inside else target


def _executable(name: str) -> str:
    found = shutil.which(name)
    if found is None:
        raise UsageError(f"--after-python: {name} is not an executable file")
    return os.path.abspath(found)


def _check_what_ran(program: Program, stop: Stop, python: str | None) -> None:
    """Two runs of the same code, or in the same interpreter, would agree and prove nothing."""
    workspace = program.workspace
    for name in stop.loaded:
        path = Path(name)
        if not path.is_relative_to(workspace.copy) and workspace.twin(path).resolve().is_relative_to(workspace.copy):
            where = "by its absolute path, and not from the working copy. Name it by a relative path"
            raise ProgramError(Failure(program.side, f"the program loaded {_shown(path)} {where}"))
    if python and not stop.through_after_python:
        why = "--after-python had no effect, because the command names an interpreter of its own"
        raise ProgramError(Failure(program.side, why))


def _notes(before: Stopped, after: Stopped, changes: Mapping[Path, bytes], has_older: bool) -> Iterator[str]:
    old, new = (_loaded_code(side) for side in (before, after))
    if old == new and before.stop.tensorflow == after.stop.tensorflow:
        cause = "is the same in both copies" if has_older else "is not changed by the migration"
        yield f"The code that the command ran {cause}, so both sides ran the same code."
    project = after.program.workspace.project
    unused = [_shown(path) for path in changes if Path(os.path.relpath(path, project)) not in new]
    if unused:
        listed = ", ".join(unused[:5]) + (f" and {len(unused) - 5} more" if len(unused) > 5 else "")
        yield f"Migrated, but not run by this command and so not compared: {listed}."


def _loaded_code(side: Stopped) -> dict[Path, bytes]:
    copy = side.program.workspace.copy
    paths = (Path(name.removesuffix("c") if name.endswith(".pyc") else name) for name in side.stop.loaded)
    return {path.relative_to(copy): path.read_bytes() for path in paths if path.is_relative_to(copy) and path.is_file()}


def _report_writes(workspace: Workspace, result: Verification) -> None:
    for path in workspace.written_through():
        failure = Failure(None, f"{_shown(path)} changed during the run: the program wrote to it through a link")
        if failure not in result.errors:
            result.errors.append(failure)


@contextlib.contextmanager
def _interrupted_by_signals() -> Iterator[None]:
    """The programs are in sessions of their own, so a signal must unwind through the clean-up."""
    names = ("SIGTERM", "SIGHUP") if threading.current_thread() is threading.main_thread() else ()
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    previous = {number: signal.signal(number, signal.default_int_handler) for number in numbers}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
