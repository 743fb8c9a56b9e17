"""Checks that a queue object can become a dataset wherever it goes, and renames what holds it."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from itertools import combinations

from tfmigrate.analysis.arguments import default_of
from tfmigrate.analysis.attributes import attribute_reads, doubtful_reads, reads_in_other_files
from tfmigrate.analysis.flow import assigned_value, reaching, reads_of
from tfmigrate.analysis.paths import are_exclusive, repeats_without
from tfmigrate.analysis.project import code, module_of
from tfmigrate.analysis.scopes import all_bindings, owner
from tfmigrate.analysis.tree import (
    Function,
    dotted,
    function_of,
    last_name,
    loops_around,
    parent,
    position,
    returned_values,
)
from tfmigrate.analysis.values import callees, callers, is_self, origins, passed_arguments, stores
from tfmigrate.editing.draft import Draft
from tfmigrate.editing.statements import Blocked
from tfmigrate.transforms.queue_pipeline.calls import is_none
from tfmigrate.transforms.queue_pipeline.trace import Trace

SHARED = (
    "Several places take turns at one input here, each getting different examples, where datasets would each get all "
    "of them. Read it in one place, or give each its own files."
)


def check_handles(trace: Trace) -> None:
    mentions = {mention for handle in trace.handles for mention in handle.mentions}
    holders = {holder for handle in trace.handles for holder in handle.holders}
    for handle in trace.handles:
        for stray in handle.strays:
            if not is_printed(stray):
                why = "The queue object itself is used here, and a dataset cannot stand in for it. Remove this use."
                raise Blocked("queue-object-used", stray, why)
        for mention in handle.mentions:
            if isinstance(mention, ast.Name | ast.Attribute):
                _require_only(mention, [s for s in stores(mention) if s not in holders and not holds_none(s)])
            elif isinstance(mention, ast.Call):
                values = [value for function in callees(mention) for value in returned_values(function)]
                _require_only(mention, [value for value in values if value not in mentions])
        for statement in handle.returns:
            if function := function_of(statement):
                require_known_callers(function)
        for holder in handle.holders:
            _check_holder(holder, mentions)


def is_printed(node: ast.AST) -> bool:
    above = parent(node)
    return isinstance(above, ast.Call) and code(above.func) == "print"


def holds_none(target: ast.AST) -> bool:
    return not isinstance(target, ast.arg) and all(map(is_none, origins(target)))


def _require_only(mention: ast.AST, others: Sequence[ast.AST]) -> None:
    if others:
        why = f"`{code(mention)}` may also hold this, which is not a producer's queue. Give each kind its own code."
        raise Blocked("mixed-sources", others[0], why)


def require_known_callers(function: Function) -> list[ast.Call]:
    known = callers(function)
    if known.doubts:
        name = getattr(function, "name", "lambda")
        why = f"`{name}` must take or return a dataset, and not all of its callers can be found. Call it by name."
        raise Blocked("unknown-callers", known.doubts[0], why)
    if any(
        code(decorator) not in ("staticmethod", "classmethod") for decorator in getattr(function, "decorator_list", ())
    ):
        raise Blocked("unknown-callers", function, "Its decorator may not expect a dataset. Remove the decorator.")
    return known.calls


def _check_holder(holder: ast.AST, mentions: set[ast.AST]) -> None:
    if isinstance(holder, ast.Attribute):
        if doubts := doubtful_reads(holder):
            raise Blocked("queue-object-used", doubts[0], "This may read the queue object, which becomes a dataset.")
        require_one_use_per_object(attribute_reads(holder))
        return
    if isinstance(holder, ast.arg) and (function := function_of(holder)):
        for call in require_known_callers(function):
            value = (passed_arguments(call, function) or {}).get(holder.arg, default_of(holder))
            _require_only(holder, [] if value in mentions else [value or call])
    require_private(holder)
    reads = [read for read in reads_of(holder) if not is_printed(read)]
    for read in reads:
        if repeats_without(read, holder) or (function_of(read) is not function_of(holder) and not runs_once(read)):
            raise Blocked("shared-input", read, SHARED)
    for one, other in combinations(reads, 2):
        if function_of(one) is not function_of(other) or not are_exclusive(one, other):
            raise Blocked("shared-input", other, SHARED)


def runs_once(node: ast.AST) -> bool:
    """Whether the code around `node` is called from at most one place, outside any loop."""
    for _ in range(6):
        function = function_of(node)
        if loops_around(node):
            return False
        if function is None:
            return True
        known = callers(function)
        if len(known.calls) + len(known.doubts) != 1 or not known.calls:
            return not known.calls and len(known.doubts) <= 1
        node = known.calls[0]
    return False


def require_private(target: ast.AST) -> None:
    """A module-level variable that changes its meaning must not be read by another file."""
    if isinstance(target, ast.Name) and (reads := reads_in_other_files(target)):
        why = f"Another file reads `{target.id}`, which the migration changes. Return it from a function."
        raise Blocked("module-variable", reads[0], why)


def object_uses(read: ast.Attribute) -> list[ast.expr]:
    """The expressions, next to where each object is made, through which `read` is reached."""
    return _uses_of_object(read.value, 0)


def objects_reaching(read: ast.Attribute) -> list[ast.expr]:
    """The same, for a read that may be repeated."""
    try:
        return object_uses(read)
    except Blocked:
        return [read.value]


def _uses_of_object(use: ast.expr, depth: int) -> list[ast.expr]:
    """From `self` in `reader.dequeue()`, back to `reader` in the code that made it. A loop on the way shares it."""
    function, root = function_of(use), use
    while isinstance(root, ast.Attribute):
        root = root.value
    sources = stores(root) if isinstance(root, ast.Name) else []
    if depth > 6 or any(repeats_without(use, source) for source in sources):
        raise Blocked("shared-input", use, SHARED)
    found: list[ast.expr] = []
    for source in sources:
        value = assigned_value(source)
        if function_of(source) is not function and not runs_once(use):
            raise Blocked("shared-input", use, SHARED)
        if isinstance(source, ast.arg) and function and getattr(function, "name", "") != "__init__":
            outer = [again for given in _given_for(source, function) for again in _uses_of_object(given, depth + 1)]
            found += outer if root is use else [use] * len(outer)
        elif value and dotted(value):
            found += [use] * len(_uses_of_object(value, depth + 1))
        elif use not in found:
            found.append(use)
    return found if sources else [use]


def _given_for(parameter: ast.arg, function: Function) -> list[ast.expr]:
    known = callers(function)
    if is_self(parameter):
        methods = [*(call.func for call in known.calls), *known.doubts]
        return [method.value for method in methods if isinstance(method, ast.Attribute)]
    return [given for call in known.calls if (given := (passed_arguments(call, function) or {}).get(parameter.arg))]


def may_be_one_object(one: ast.expr, other: ast.expr) -> bool:
    if function_of(one) is function_of(other) and module_of(one) is module_of(other) and are_exclusive(one, other):
        return False
    made = [set(origins(use)) for use in (one, other)]
    if any(isinstance(origin, ast.arg) and is_self(origin) for origin in made[0] | made[1]):
        return True
    return bool(made[0] & made[1])


def require_one_use_per_object(reads: Sequence[ast.Attribute]) -> None:
    uses = [use for read in reads for use in object_uses(read)]
    for one, other in combinations(uses, 2):
        if may_be_one_object(one, other):
            raise Blocked("shared-input", other, SHARED)


def rename_holders(trace: Trace, draft: Draft) -> None:
    """`filename_queue` becomes `filename_dataset`, where nothing else goes by that name."""
    holders = {holder for handle in trace.handles for holder in handle.holders}
    done = set()
    for holder in sorted(holders, key=position):
        old = getattr(holder, "id", None) or getattr(holder, "arg", "")
        new = re.sub(r"Queue", "Dataset", re.sub(r"queue|(?<=_)q$|^q$", "dataset", old))
        if new == old or (old, owner(old, holder)) in done:
            continue
        done.add((old, owner(old, holder)))
        together = [binding.node for binding in all_bindings(old, holder)]
        reads = [read for node in together for read in reads_of(node)]
        if (
            not holders.issuperset(together)
            or any(map(_is_passed_by_keyword, together))
            or not all(map(reaching, reads))
        ):
            continue
        is_read = any(last_name(tap.func) != "dequeue" for tap in trace.taps)
        new = draft.name(holder, "file_dataset" if new == "dataset" and is_read else new)
        for node in (*together, *reads):
            draft.substitute(node, new)


def _is_passed_by_keyword(node: ast.AST) -> bool:
    function = function_of(node)
    if not isinstance(node, ast.arg) or function is None:
        return False
    keywords = (keyword.arg for call in callers(function).calls for keyword in call.keywords)
    return (
        node.annotation is not None
        or node.arg in keywords
        or node.arg in (ast.get_docstring(function) or "" if isinstance(function, ast.FunctionDef) else "")
    )
