"""A Python thread that only copies values into a queue becomes a generator."""

from __future__ import annotations

import ast

from tfmigrate.analysis.arguments import argument
from tfmigrate.analysis.destinations import is_only_taken_apart
from tfmigrate.analysis.flow import reaching, reads_of, sole_value
from tfmigrate.analysis.names import called
from tfmigrate.analysis.paths import repeats_without
from tfmigrate.analysis.project import code, module_of
from tfmigrate.analysis.scopes import all_bindings, loads_of, scope_around
from tfmigrate.analysis.structure import literal_items
from tfmigrate.analysis.tree import (
    ancestors,
    call_of,
    find,
    function_of,
    is_within,
    last_name,
    parent,
    statement_of,
)
from tfmigrate.editing.draft import Draft, gap
from tfmigrate.editing.fix import Span
from tfmigrate.editing.layout import reindent
from tfmigrate.editing.statements import Blocked, lines_of
from tfmigrate.editing.style import indent_of
from tfmigrate.transforms.queue_pipeline.calls import QueueCall, queue_call
from tfmigrate.transforms.queue_pipeline.entries import plain_target
from tfmigrate.transforms.queue_pipeline.job import MACHINERY, chained
from tfmigrate.transforms.queue_pipeline.lowering.hand_built import uses_of
from tfmigrate.transforms.queue_pipeline.readers import is_valid_at

_NOTE = (
    "The feeding loop is now a generator. This assumes that it does not depend on running in a thread of its own, and "
    "yields a new array each time. The input ends when the loop does."
)


def _unsupported(at: ast.AST, what: str) -> Blocked:
    return Blocked(
        "feeder-thread", at, f"{what} Yield the fed values from a generator, and use `Dataset.from_generator`."
    )


def replace_feeder(node: ast.Call, draft: Draft) -> None:
    queue, uses = queue_call(node), uses_of(node)
    puts, takes, closes = uses.named("enqueue"), uses.named("dequeue_"), uses.named("close")
    counted = sum(map(len, uses.methods.values()))
    if uses.others or len(puts) != 1 or len(takes) != 1 or counted != 2 + len(closes) or "names" in queue.arguments:
        raise _unsupported(node, "Only a local queue with one enqueue and one dequeue is translated.")
    run = _only_run(puts[0])
    feeder = function_of(run)
    if (
        not isinstance(feeder, ast.FunctionDef)
        or function_of(feeder) is not function_of(node)
        or find(feeder.args, ast.arg)
    ):
        raise _unsupported(run, "The feeding function is not a function without parameters beside the queue.")
    placeholders = [sole_value(item) for item in literal_items(puts[0].args[0]) or [puts[0].args[0]]]
    draft.substitute(run, f"yield {', '.join(_fed_values(run, puts[0], placeholders, draft))}")
    closing = [_only_run(close) for close in closes]
    for call in closing:
        if statement_of(call) is not feeder.body[-1]:
            raise _unsupported(call, "The queue is closed from outside the feeding loop.")
    for name in find(feeder, ast.Name):
        made = [sole_value(name), *(getattr(parent(binding.node), "context_expr", name) for binding in reaching(name))]
        if any((called(value) or "").endswith(("Session", "Coordinator")) for value in made) and not any(
            is_within(name, call) for call in (run, *closing)
        ):
            raise _unsupported(name, "The feeding loop also uses the session or the Coordinator.")
    for statement in {*map(statement_of, (node, puts[0], *closes, *placeholders)), *_thread_statements(feeder)}:
        if not is_within(statement, feeder):
            draft.delete(statement, MACHINERY)
    _write_dataset(queue, puts[0], takes[0], feeder, draft, len(placeholders), bool(closing))
    _drop_unused_import(feeder, draft)
    draft.note(_NOTE, safe=False)


def _only_run(op: ast.Call) -> ast.Call:
    target = plain_target(op)
    mentions: list[ast.AST] = list(reads_of(target)) if target else [op]
    run = parent(mentions[0]) if len(mentions) == 1 else None
    if not isinstance(run, ast.Call) or last_name(run.func) != "run" or not isinstance(parent(run), ast.Expr):
        raise _unsupported(op, "This op is not run in exactly one place.")
    return run


def _fed_values(run: ast.Call, put: ast.Call, placeholders: list[ast.expr], draft: Draft) -> list[str]:
    feed = argument(run, 1, "feed_dict")
    if not isinstance(feed, ast.Dict):
        raise _unsupported(run, "The feed is not written out here.")
    values = {sole_value(key): value for key, value in zip(feed.keys, feed.values, strict=True) if key}
    for placeholder in placeholders:
        target = plain_target(placeholder)
        if called(placeholder) != "tf.placeholder" or placeholder not in values or target is None:
            raise _unsupported(placeholder, "Something other than a fed placeholder is enqueued.")
        for read in reads_of(target):
            if not is_within(read, run) and not is_within(read, put):
                raise _unsupported(read, "The placeholder is also used here.")
    return [draft.line(values[placeholder]) for placeholder in placeholders]


def _thread_statements(feeder: ast.FunctionDef) -> list[ast.stmt]:
    mentions = reads_of(feeder)
    thread = next((a for a in ancestors(mentions[0]) if isinstance(a, ast.Call)), None) if len(mentions) == 1 else None
    if thread is None or called(thread) != "threading.Thread" or repeats_without(thread, feeder):
        raise _unsupported(feeder, "This function is not the target of exactly one thread.")
    target = plain_target(thread)
    statements = [statement_of(thread)]
    for mention in reads_of(target) if target else [thread]:
        use = parent(mention)
        is_plumbing = isinstance(use, ast.Attribute) and use.attr in ("start", "join", "daemon", "setDaemon")
        if not is_plumbing or parent(call_of(use or mention) or use or mention) is not statement_of(mention):
            raise _unsupported(mention, "The thread is also used here.")
        statements.append(statement_of(mention))
    return statements


def _write_dataset(
    queue: QueueCall, put: ast.Call, take: ast.Call, feeder: ast.FunctionDef, draft: Draft, count: int, closes: bool
) -> None:
    tf, at = draft.tf(take), statement_of(take)
    types, shapes = (literal_items(queue.required(name)) for name in ("dtypes", "shapes"))
    size = argument(take, 0, "n")
    if (
        not types
        or not shapes
        or not size
        or len(types) != count
        or len(shapes) != count
        or last_name(put.func) != "enqueue"
    ):
        raise _unsupported(queue.node, "The queue does not list a type and a shape for each single value.")
    if (
        function_of(take) is not function_of(feeder)
        or repeats_without(take, queue.node)
        or not all(is_valid_at(v, take) for v in (*types, *shapes))
    ):
        raise _unsupported(take, "The queue is read somewhere else than where it is made.")
    if len(all_bindings(feeder.name, feeder)) > 1 or (len(feeder.body) == 1 and closes):
        raise _unsupported(feeder, "This name is used for more than the feeding loop.")
    whole = lines_of(feeder, comments=True)
    kept = Span(whole.path, whole.start, lines_of(feeder.body[-1]).start if closes else whole.end)
    draft.cut(feeder, whole)
    space = gap(1 if indent_of(at) else 2)
    draft.insert(at, space + reindent(draft.text(kept), indent_of(feeder), indent_of(at)) + space, above_comments=True)
    type_text, shape_text = (
        draft.line(items[0]) if count == 1 else f"({', '.join(map(draft.line, items))})" for items in (types, shapes)
    )
    whole_batches = ", drop_remainder=True" * (last_name(take.func) == "dequeue_many")
    steps = [f"shuffle({draft.line(queue.required('capacity'))})"] * ("Shuffle" in queue.name)
    padded = f"padded_batch({draft.line(size)}, {shape_text}{whole_batches})"
    steps += [padded if "Padding" in queue.name else f"batch({draft.line(size)}{whole_batches})", "prefetch(1)"]
    dataset, iterator = draft.name(at, "dataset"), draft.name(at, "iterator")
    lines = chained(
        dataset, f"{tf.common('data.Dataset.from_generator')}({feeder.name}, {type_text}, {shape_text})", steps, at
    )
    lines.append(f"{iterator} = {tf.v1('data.make_one_shot_iterator')}({dataset})")
    fetch = f"{iterator}.get_next()"
    draft.substitute(take, fetch if count == 1 or is_only_taken_apart(take) else f"list({fetch})")
    draft.restate(at, lines)


def _drop_unused_import(feeder: ast.FunctionDef, draft: Draft) -> None:
    for statement in module_of(feeder).nodes(ast.Import):
        if code(statement) == "import threading" and len(loads_of(scope_around(statement), "threading")) == 1:
            draft.delete(statement)
