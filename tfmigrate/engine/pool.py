"""Maps a function over files in worker processes. A worker that dies costs only the file that it was on."""

from __future__ import annotations

import contextlib
import gc
import multiprocessing
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection, wait
from typing import Any, NamedTuple, TypeVar

from tfmigrate.engine.headroom import headroom

Answer = TypeVar("Answer")

_LARGEST_SHARE = 200


class Died(NamedTuple):
    how: str


class _Worker:
    def __init__(self, work: Callable[[str], Any], others: Sequence[_Worker]) -> None:
        # A fork shares the parsed files for free, but is safe only on Linux and without other threads.
        forks = sys.platform == "linux" and threading.active_count() == 1
        context: Any = multiprocessing.get_context("fork" if forks else "spawn")
        self.connection, theirs = context.Pipe()
        self.owed: deque[str] = deque()
        inherited = [worker.connection for worker in (*others, self)] if forks else []
        self.process = context.Process(target=_serve, args=(work, theirs, inherited), daemon=True)
        with theirs:
            self.process.start()

    def stop(self) -> None:
        self.process.kill()
        self.process.join()
        self.connection.close()

    def cause_of_death(self) -> Died:
        self.process.join(5)
        code = self.process.exitcode or 0
        return Died(f"{signal.strsignal(-code)}, signal {-code}" if code < 0 else f"exit code {code}")


def in_workers(work: Callable[[str], Answer], paths: Sequence[str], jobs: int) -> Iterator[tuple[str, Answer | Died]]:
    """The answers, in any order. Neighbours go to the same worker, because they tend to import the same files."""
    waiting = deque(paths)
    workers: list[_Worker] = []
    try:
        while waiting or any(worker.owed for worker in workers):
            if waiting and len(workers) < jobs:
                try:
                    workers.append(_Worker(work, workers))
                except OSError:  # The system allows no more processes.
                    jobs = len(workers)
            if not workers:
                yield from ((path, work(path)) for path in waiting)
                return
            for worker in workers:
                if waiting and not worker.owed:
                    share = min(len(waiting) // (4 * jobs) + 1, _LARGEST_SHARE)
                    worker.owed += [waiting.popleft() for _ in range(share)]
                    with contextlib.suppress(OSError):
                        worker.connection.send(list(worker.owed))
            if not waiting or len(workers) == jobs:
                yield from _collect(workers, waiting)
    finally:
        for worker in workers:
            worker.stop()


def _collect(workers: list[_Worker], waiting: deque[str]) -> Iterator[tuple[str, Any]]:
    busy = {worker.connection: worker for worker in workers if worker.owed}
    for connection in wait(list(busy)):
        worker = busy[connection]
        path = worker.owed.popleft()
        try:
            answer = worker.connection.recv()
        except (EOFError, OSError):
            answer = worker.cause_of_death()
            waiting.extendleft(reversed(worker.owed))
            worker.stop()
            workers.remove(worker)
        yield path, answer


def _serve(work: Callable[[str], Any], connection: Connection, inherited: list[Connection]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # With the parent's ends closed here, a worker notices when the parent is killed.
    for other in inherited:
        other.close()
    gc.freeze()
    with headroom(), contextlib.suppress(EOFError, OSError):
        while True:
            for path in connection.recv():
                connection.send(work(path))
