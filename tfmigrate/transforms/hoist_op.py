"""Builds loop-invariant graph nodes once, and reports the growth that cannot be hoisted."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

from tfmigrate.analysis.arguments import argument, has_unpacking
from tfmigrate.analysis.execution import calling_loops, calls_during, may_run_during
from tfmigrate.analysis.flow import assigned_value, binding_at, reaching, reads_of
from tfmigrate.analysis.invariance import graph_growth, reads_collections
from tfmigrate.analysis.names import called, calls_to, qualified
from tfmigrate.analysis.project import Module, module_of, span
from tfmigrate.analysis.scopes import all_bindings, loads_of, scope_around
from tfmigrate.analysis.sessions import as_run, fetched, graph_context, run_fetching
from tfmigrate.analysis.tensors import has_nodes, is_tensor, is_variable
from tfmigrate.analysis.tree import (
    Comprehension,
    Loop,
    ancestors,
    call_of,
    children,
    find,
    function_of,
    is_within,
    last_name,
    loops_around,
    parent,
    position,
    statement_of,
    walk,
)
from tfmigrate.editing.fix import Diagnostic, Edit, Fix, Refusal
from tfmigrate.editing.graph_code import one_line, word_for
from tfmigrate.editing.hoisting import (
    BeforeLoop,
    Place,
    already_built,
    before_loop,
    end_of_init,
    seed_notes,
    try_assumptions,
)
from tfmigrate.editing.statements import Blocked, comments_in, delete_statements, edited, moved, replace
from tfmigrate.editing.style import indent_of
from tfmigrate.tfapi import graphs
from tfmigrate.tfapi.effects import Effect, function_effects, method_effects

_OPERATORS = ast.BinOp | ast.UnaryOp | ast.Compare
_BUILDERS = ast.Call | ast.Subscript | _OPERATORS
_NAMES = {graphs.SAVER: "saver", **dict.fromkeys(graphs.MERGE_ALL, "merged_summaries")}
_NAMES |= dict.fromkeys(graphs.GLOBAL_INITIALIZERS, "init_op") | dict.fromkeys(
    graphs.LOCAL_INITIALIZERS, "local_init_op"
)


@dataclass
class _Build:
    """What one fetch, or one Saver, builds on each pass."""

    root: ast.expr
    chain: list[ast.Assign]
    """The loop's statements that name its parts, in order."""

    @property
    def parts(self) -> list[ast.expr]:
        return [*(statement.value for statement in self.chain), self.root]

    @property
    def targets(self) -> list[ast.AST]:
        return [statement.targets[0] for statement in self.chain]


def check(module: Module) -> Iterator[Diagnostic]:
    runs = [run for call in module.calls_named("run", "eval") if _may_repeat_building(call) and (run := as_run(call))]
    roots = [leaf for run in runs for leaf in fetched(run.fetch)] + list(_savers_in_use(module))
    reported: set[ast.AST] = set()
    for root in sorted(roots, key=position):
        root = root.value if isinstance(root, ast.Attribute) and root.attr == "op" else root
        loops = loops_around(root)
        if not loops and not function_of(root):
            continue
        first = next((part for part in _build(root, loops[-1] if loops else None).parts if _builds(part)), None)
        if first is None or first in reported:
            continue
        outcome = _in_loops(root, loops) if loops else _in_method(root)
        if outcome:
            reported.add(first)
            how = "on each pass of the loop" if loops else "on each call from a loop"
            yield Diagnostic(span(first), f"This adds new nodes to the graph {how}.", outcome)


def _may_repeat_building(call: ast.Call) -> bool:
    """A test on the spelling, which spares most runs the search for their session."""
    loops = loops_around(call)
    if not loops and not any(isinstance(above, ast.ClassDef) for above in ancestors(call)):
        return False
    given = [*call.args[:1], *(keyword.value for keyword in call.keywords if keyword.arg == "fetches")]
    for node in (node for part in (call.func, *given) for node in walk(part)):
        if isinstance(node, _BUILDERS):
            return True
        if loops and isinstance(node, ast.Name) and any(is_within(b.node, loops[-1]) for b in reaching(node)):
            return True
    return False


def _savers_in_use(module: Module) -> Iterator[ast.expr]:
    """The object of each `.save` or `.restore` of a Saver that is made in a loop."""
    for call in calls_to(module, graphs.SAVER):
        above = parent(call)
        uses = reads_of(above.targets[0]) if isinstance(above, ast.Assign) else [call]
        if loops_around(call):
            yield from [use for use in uses if _method_called(use) in ("save", "restore") and loops_around(use)][:1]


def _method_called(node: ast.AST) -> str | None:
    above = parent(node)
    return above.attr if isinstance(above, ast.Attribute) and call_of(above) else None


def _builds(node: ast.AST) -> bool:
    for part in walk(node, into_functions=False):
        name = called(part) or ""
        if graphs.is_plain_op(name) or name in graphs.COLLECTION_READERS - graphs.VARIABLE_LISTS:
            return True
        if name == "tf.variables_initializer" or (
            last_name(getattr(part, "func", node)) == "get_next" and part is node
        ):
            return isinstance(part, ast.Call)
        if isinstance(part, _OPERATORS) and any(map(is_tensor, children(part) if part is node else ())):
            return has_nodes(part)
    return (
        isinstance(node, ast.Subscript) and is_tensor(node.value) and is_variable(node.value) and not is_variable(node)
    )


def _build(root: ast.expr, loop: ast.AST | None) -> _Build:
    build = _Build(root, [])
    pending = [root]
    while pending and loop:
        for name in find(pending.pop(), ast.Name):
            for binding in reaching(name) if isinstance(name.ctx, ast.Load) else ():
                statement = parent(binding.node)
                is_plain = isinstance(statement, ast.Assign) and len(statement.targets) == 1
                if is_plain and statement not in build.chain and is_within(binding.node, loop):
                    assert isinstance(statement, ast.Assign)
                    if has_nodes(statement.value) or is_tensor(statement.value):
                        build.chain.append(statement)
                        pending.append(statement.value)
    build.chain.sort(key=position)
    return build


def _in_loops(root: ast.expr, loops: list[Loop | Comprehension]) -> Fix | Refusal | None:
    """Hoist out of as many loops as can be. None where the graph grows on purpose."""
    refusal = None
    for loop in reversed(loops):
        build = _build(root, loop)
        if not any(map(_builds, build.parts)):
            continue
        if any(last_name(call.func) in graphs.ASSIGNS for part in build.parts for call in find(part, ast.Call)):
            return None
        if any(called(call) in graphs.GRAPH_RESETS for call in calls_during(loop)):
            continue
        try:
            return _hoist(build, before_loop(root, loop))
        except Blocked as blocked:
            refusal = None if _is_bounded(loop) or graph_growth([statement_of(loop)])[0] else blocked.refusal
    return refusal


def _is_bounded(loop: ast.AST) -> bool:
    """A loop over a few written-out values, or over tensors, adds nodes for each of them once."""
    source = getattr(loop, "iter", None) or next((part.iter for part in getattr(loop, "generators", ())), None)
    return isinstance(source, ast.Tuple | ast.List) or bool(source and not loops_around(loop) and has_nodes(source))


def _in_method(root: ast.expr) -> Fix | None:
    """An inline op on `self`'s tensors, in a method that a loop calls."""
    method, place = function_of(root), end_of_init(root)
    if not method or not place or reads_collections(root) or place.varying(root) or place.missing(root):
        return None
    loops = [loop for loop in calling_loops(method) if not may_run_during(place.anchor, [loop])]
    calls = find(parent(method) or method, ast.Call)
    same_graph = all(graph_context(call) in (None, graph_context(place.anchor)) for call in calls)
    has_assign = any(last_name(call.func) in graphs.ASSIGNS for call in find(root, ast.Call))
    if not loops or not same_graph or has_assign or not find(root, ast.Attribute) or _guard(root, place, method):
        return None
    if try_assumptions(root, place) or not any(is_tensor(attribute) for attribute in find(root, ast.Attribute)):
        return None
    name = place.name(*_wishes(root))
    return Fix([place.insert(place.lines([f"{name} = {one_line(root)}"])), replace(root, name)], notes=seed_notes(root))


def _hoist(build: _Build, place: BeforeLoop) -> Fix:
    assumptions = [note for part in build.parts for note in try_assumptions(part, place) if _builds(part)]
    for statement in build.chain:
        _require_movable(statement, build, place)
    for part in build.parts:
        if varying := place.varying(part, build.targets):
            why = "This differs from pass to pass. Build the op once on a placeholder, and feed the placeholder."
            raise Blocked("depends-on-loop", varying, why)
        if missing := place.missing(part, build.targets):
            why = "This may not exist before the loop. Build the op where this is made."
            raise Blocked("not-ready", missing, why)
        if guard := _guard(part, place, place.loop):
            assumptions.append(f"Assumes that the op can be built whatever the value of `{one_line(guard)}`.")
    if any(map(reads_collections, build.parts)):
        growth, doubt = graph_growth(place.region)
        if growth:
            raise Blocked("graph-grows", growth, "This adds to what the op must cover. Build it before the loop too.")
        if doubt:
            assumptions.append(f"Assumes that `{one_line(doubt.func)}` adds no variables or summaries.")
    saver_edits, notes = _keep_checkpoints(build)
    text, edits = "", delete_statements(build.chain, comments=True)
    for statement in build.chain:
        text += moved(statement, indent_of(place.anchor), [e for e in saver_edits if _holds(statement, e)])
    if not build.chain and (same := already_built(build.root, place)):
        return Fix([replace(build.root, same)])
    if _builds(build.root):
        name = place.name(*_wishes(build.root))
        value = edited(build.root, [edit for edit in saver_edits if _holds(build.root, edit)])
        text += place.lines([f"{name} = {one_line(build.root, value)}"])
        edits.append(replace(build.root, name))
    notes += [*dict.fromkeys(assumptions), *seed_notes(build.root)]
    return Fix([place.insert(text), *edits], not assumptions, notes)


def _holds(node: ast.AST, edit: Edit) -> bool:
    return span(node).start <= edit.start <= span(node).end


def _require_movable(statement: ast.Assign, build: _Build, place: BeforeLoop) -> None:
    """The name must mean this op, and only this op, from the place onwards."""
    target = statement.targets[0]
    binding = binding_at(target)
    if binding is None or assigned_value(target) is None or scope_around(target).declared.get(binding.name):
        raise Blocked("name-reused", target, "The op is kept somewhere else than in a local name. Move it by hand.")
    own = reads_of(target)
    others = [other.node for other in all_bindings(binding.name, target) if other is not binding]
    reads = [read for read in loads_of(scope_around(target), binding.name) if may_run_during(read, place.region)]
    clashes = [node for node in others if may_run_during(node, place.region)]
    clashes += [read for read in (*own, *reads) if reaching(read) != [binding]]
    if clashes:
        why = f"`{binding.name}` also stands for something else here. Give the op a name of its own."
        raise Blocked("name-reused", clashes[0], why)
    if any(_has_own_state(call) for part in build.parts for call in find(part, ast.Call)):
        # Ops that are collected from several passes must stay different ops.
        kept = [r for r in own if not run_fetching(r) and not any(is_within(r, part) for part in build.parts)]
        if kept:
            raise Blocked("op-kept", kept[0], "Each pass's own op is used here. Move it by hand if one op will do.")


def _has_own_state(call: ast.Call) -> bool:
    name = called(call)
    effects = function_effects(name) if name else method_effects(last_name(call.func) or "")
    return bool(effects & (Effect.DRAWS | Effect.CONSUMES))


def _guard(node: ast.AST, place: Place, limit: ast.AST) -> ast.expr | None:
    """A setting that decides whether the op is built at all. Under its other value the op may make no sense."""
    for above in ancestors(node):
        if isinstance(above, ast.If | ast.IfExp) and is_within(above, limit) and not is_within(node, above.test):
            for test in above.test.values if isinstance(above.test, ast.BoolOp) else [above.test]:
                if not isinstance(place, BeforeLoop) or not place.varying(test):
                    return test
    return None


def _keep_checkpoints(build: _Build) -> tuple[list[Edit], list[str]]:
    """A new Saver knows no earlier checkpoint and so deletes none. One that lasts would."""
    saver = next((part for part in build.parts if called(part) == graphs.SAVER), None)
    if not isinstance(saver, ast.Call):
        return [], []
    above = parent(saver)
    uses = reads_of(above.targets[0]) if isinstance(above, ast.Assign) else [saver]
    for use in uses:
        is_repeated = _method_called(use) == "save" and not set(loops_around(use)) <= set(loops_around(saver))
        if is_repeated or _method_called(use) not in ("save", "restore", "export_meta_graph"):
            why = (
                "Which checkpoints are kept depends on this use. Build one Saver with the `max_to_keep` that you want."
            )
            raise Blocked("saver-history", use, why)
    if "save" not in map(_method_called, uses):
        return [], []
    if has_unpacking(saver) or comments_in(saver):
        raise Blocked("saver-history", saver, "Write the Saver's arguments out, with comments above the statement.")
    note = "A Saver that saves once deletes nothing, so the hoisted one has max_to_keep=None."
    if limit := argument(saver, 3, "max_to_keep"):
        return [replace(limit, "None")], [note]
    inside = module_of(saver).text[span(saver).start : span(saver).end - 1].rstrip()
    gap = "" if inside.endswith("(") else " " if inside.endswith(",") else ", "
    end = span(saver).start + len(inside)
    return [Edit(module_of(saver).path, end, end, f"{gap}max_to_keep=None")], [note]


def _wishes(root: ast.expr) -> list[str]:
    if (name := called(root) or "") in _NAMES:
        return [_NAMES[name], f"loop_{_NAMES[name]}"]
    operand = root
    while isinstance(operand, ast.Call | ast.BinOp) and (inputs := getattr(operand, "args", None) or children(operand)):
        operand = cast("ast.expr", next((part for part in inputs if not isinstance(part, ast.Constant)), inputs[0]))
    subject = word_for(operand) if last_name(operand) or isinstance(operand, ast.Subscript) else ""
    subject = "" if qualified(operand) else subject
    action = (last_name(root.func) or "").removeprefix("reduce_") if isinstance(root, ast.Call) else "op"
    if action == "get_next":
        return ["next_element"]
    return [f"{subject}_{action}" if subject else f"{action}_op"]
