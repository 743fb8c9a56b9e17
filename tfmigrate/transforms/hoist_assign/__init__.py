"""Builds an assign once, where a loop builds it again for each run."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from itertools import pairwise

from tfmigrate.analysis.arguments import argument
from tfmigrate.analysis.execution import may_run_during
from tfmigrate.analysis.flow import reads_of, sole_value
from tfmigrate.analysis.invariance import first_varying, graph_growth, iterated, reads_collections
from tfmigrate.analysis.names import called
from tfmigrate.analysis.project import Module, code, module_of, span
from tfmigrate.analysis.scopes import all_bindings, scope_around
from tfmigrate.analysis.sessions import builds_in_graph_of, graph_context
from tfmigrate.analysis.tensors import trace
from tfmigrate.analysis.tree import find, function_of, is_within, parent, statement_of
from tfmigrate.analysis.values import origins, stores
from tfmigrate.editing.fix import Diagnostic, Edit, Fix
from tfmigrate.editing.graph_code import graph_mode_name, one_line, word_for
from tfmigrate.editing.hoisting import (
    EndOfInit,
    Place,
    already_built,
    before_calling_loop,
    before_loop,
    built_above,
    end_of_init,
    seed_notes,
    try_assumptions,
)
from tfmigrate.editing.statements import (
    Blocked,
    comments_in,
    delete_statements,
    edited,
    operand,
    replace,
    replace_statement,
    trailing_comment,
)
from tfmigrate.editing.style import TensorFlowSpelling, fresh_name, indent_unit
from tfmigrate.transforms.hoist_assign import feeding
from tfmigrate.transforms.hoist_assign.sites import Repetition, Site, repetition, sites_in

_VERBS = {"assign": ("set", "new"), "assign_add": ("increase", "delta"), "assign_sub": ("decrease", "delta")}


def check(module: Module) -> Iterator[Diagnostic]:
    for site in sites_in(module):
        if again := repetition(site):
            how = "on each pass of the loop" if again.loops else "on each call from a loop"
            message = f"This assign to `{one_line(site.target)}` adds new nodes to the graph {how}."
            try:
                yield Diagnostic(span(site.call), message, _fix(site, again))
            except Blocked as blocked:
                yield Diagnostic(span(site.call), message, blocked.refusal)


def _fix(site: Site, again: Repetition) -> Fix:
    if site.collected_in:
        why = "The ops are collected in a list that is made anew each time. Build the list once, and run it again."
        raise Blocked("op-list", site.collected_in, why)
    feeding.require_sole_use(site)
    value = trace(site.payload)
    places, obstacle = _places(site, again)
    # Feeding a Python value is right however it changes, so only a literal is trusted to stay the same.
    for place in places if not value.is_python or isinstance(sole_value(site.payload), ast.Constant) else ():
        if fix := _whole(site, again, place):
            assumed = try_assumptions(site.call, place) if value.nodes else []
            return Fix(fix.edits, not assumed, [*assumed, *fix.notes])
    if value.nodes:
        why = "The value is a tensor that cannot be built once, nor fed. Feed what it is computed from instead."
        raise obstacle or Blocked("tensor-value", site.value, why)
    feeding.require_same_value(site)
    notes = [] if value.is_python else [f"Assumes that `{one_line(site.payload)}` is a Python value, not a tensor."]
    for place in places[:1] if not (again.walk and feeding.can_load(site)) else []:
        try:
            return Fix(_fed(site, again, place), not notes, notes + seed_notes(site.call))
        except Blocked as blocked:
            obstacle = blocked
    if feeding.can_load(site):
        return Fix(_loaded(site, again), not notes, notes)
    why = "There is no one place to build the op for every call. Build it beside the variable, and feed it."
    raise obstacle or Blocked("no-place", function_of(site.call) or site.call, why)


def _places(site: Site, again: Repetition) -> tuple[list[Place], Blocked | None]:
    """The places that lie outside every repetition, and what stands in the way of one."""
    places: list[Place] = list(filter(None, [end_of_init(site.call)])) if again.by_callers else []
    if again.by_callers and not again.walk:
        places += filter(None, [before_calling_loop(site.call)])
    places = [place for place in places if again.walk or not place.varying(site.target, [site.target])]
    try:
        return places + [before_loop(site.call, loop) for loop in again.loops[:1]], None
    except Blocked as blocked:
        return places, blocked


def _is_ready(node: ast.expr, place: Place, fixed: Sequence[ast.AST] = ()) -> bool:
    if reads_collections(node) and (isinstance(place, EndOfInit) or any(graph_growth(place.region))):
        return False
    return not place.varying(node, fixed) and not place.missing(node, fixed)


def _whole(site: Site, again: Repetition, place: Place) -> Fix | None:
    """An assign whose value never changes needs no placeholder."""
    verb = _VERBS[site.kind][0]
    notes = seed_notes(site.call)
    if again.walk is None:
        if not _is_ready(site.call, place, [site.target]):
            return None
        if not site.naming and (op := already_built(site.call, place)):
            return Fix([replace(site.fetch, op)])
        op = _op_name(site, place, f"{verb}_{word_for(site.target)}")
        built = place.lines([*_carried_comments(site), f"{op} = {one_line(site.call)}"])
        return Fix([place.insert(built), replace(site.fetch, op), *_unnamed(site)], notes=notes)
    walk = again.walk
    if isinstance(walk, ast.ListComp):
        if site.naming or not _is_ready(walk, place):
            return None
        ops = place.name("assign_ops")
        return Fix([place.insert(place.lines([f"{ops} = {one_line(walk)}"])), replace(walk, ops)], notes=notes)
    own = find(walk.target, ast.Name)
    reads = [read for name in own for read in reads_of(name)]
    if len(walk.body) != 1 + bool(site.naming) or not all(is_within(read, site.call) for read in reads):
        return None
    if statement_of(site.run.call) is not walk.body[-1] or comments_in(walk.iter):
        return None
    if not _is_ready(walk.iter, place) or not _is_ready(site.call, place, own) or _would_leak(own):
        return None
    ops, op = place.name("assign_ops"), fresh_name(walk, "assign_op")
    line = f"{ops} = [{one_line(site.call)} for {one_line(walk.target)} in {one_line(walk.iter)}]"
    edits = [replace(walk.target, op), replace(walk.iter, ops), replace(site.fetch, op), *_unnamed(site)]
    return Fix([place.insert(place.lines([*_carried_comments(site), line])), *edits], notes=notes)


def _would_leak(names: list[ast.Name]) -> bool:
    """Python 2 lets a list comprehension overwrite the variables around it."""
    return any(module_of(name).source.python2 and len(all_bindings(name.id, name)) > 1 for name in names)


def _fed(site: Site, again: Repetition, place: Place) -> list[Edit]:
    spelling = TensorFlowSpelling(place.anchor)
    make = graph_mode_name(spelling, "placeholder", site.call)
    variables = _variable_list(site, again) if again.walk else site.target
    options = [*site.call.args, *(keyword.value for keyword in site.call.keywords)]
    for part in [variables, *(option for option in options if option not in (site.target, site.value))]:
        if not _is_ready(part, place, [variables]):
            why = "This may not exist before the loop, or be something else there. Build the op beside the variable."
            raise Blocked("not-ready", place.varying(part, [variables]) or place.missing(part) or part, why)
    if comments_in(site.call):
        raise Blocked("comment", site.call, "A comment inside the call would be lost. Move it above the statement.")
    each = fresh_name(place.anchor, "variable", "each_variable") if again.walk else operand(site.target)
    keeps_shape = argument(site.call, None, "validate_shape") is None and len(site.call.args) < 3
    placeholder = f"{make}({each}.dtype.base_dtype" + f", {each}.shape" * keeps_shape + ")"
    if (
        not again.walk
        and len(options) == 1 + bool(called(site.call))
        and (built := _existing(site, place, placeholder))
    ):
        return feeding.fetch_and_feed(site, *built)
    verb, noun = _VERBS[site.kind]
    word = word_for(variables)
    fed = _new_name(site, place, *([f"new_{word}", f"{word}_input"] if noun == "new" else [f"{word}_{noun}"]))
    op = _op_name(site, place, f"{verb}_{word}") if not again.walk else place.name(f"{verb}_{word}")
    if again.walk:
        assign = edited(site.call, [replace(site.target, each), replace(site.value, f"{fed}[{each}]")])
        over = f"for {each} in {one_line(variables)}"
        lines = [
            f"{fed} = {{{each}: {placeholder} {over}}}",
            f"{op} = {{{each}: {one_line(site.call, assign)} {over}}}",
        ]
        fed, op = (f"{name}[{code(site.target)}]" for name in (fed, op))
    else:
        lines = [
            f"{fed} = {placeholder}",
            f"{op} = {one_line(site.call, edited(site.call, [replace(site.value, fed)]))}",
        ]
    if not _is_in_graph(site, place):
        if again.walk and not (site.run.session and _is_ready(site.run.session, place)):
            raise Blocked("unknown-graph", site.target, "The variables' graph is not known. Build the ops beside them.")
        holder = operand(site.run.session) if again.walk and site.run.session else each
        lines = [f"with {holder}.graph.as_default():", *(indent_unit(site.call) + line for line in lines)]
    insertion = place.insert(place.lines([*_carried_comments(site), *lines]))
    return [*spelling.edits, insertion, *feeding.fetch_and_feed(site, op, fed)]


def _existing(site: Site, place: Place, placeholder: str) -> tuple[str, str] | None:
    """The op and placeholder that already set this variable in the same way, just above the place."""
    above = built_above(place)
    for index, ((op, built), (fed, made)) in enumerate(pairwise(above)):
        forms = (f"{operand(site.target)}.{site.kind}({fed})", f".{site.kind}({code(site.target)}, {fed})")
        same = one_line(made.value) == placeholder and (
            code(built.value) == forms[0] or code(built.value).endswith(forms[1])
        )
        is_free = not site.naming and op not in code(site.run.call) and fed not in code(site.run.call)
        if (
            same
            and is_free
            and not first_varying(site.target, [later for _, later in above[:index]], lambda store: True)
        ):
            return op, fed
    return None


def _variable_list(site: Site, again: Repetition) -> ast.expr:
    """The list that the inner loop takes its variables from."""
    bindings = stores(site.target) if isinstance(site.target, ast.Name) else []
    source = iterated(bindings[0]) if len(bindings) == 1 else None
    is_plain = source and len(bindings) == 1 and not isinstance(parent(parent(bindings[0]) or source), ast.Tuple)
    whole = again.walk.iter if isinstance(again.walk, ast.For) else None
    unpacked = source is whole and isinstance(getattr(again.walk, "target", None), ast.Tuple)
    if source is None or whole is None or unpacked or not is_plain or _is_guarded(site, again):
        why = "The variables cannot be listed before the loop. Build one placeholder and op for each, and feed them."
        raise Blocked("unknown-variables", site.target, why)
    return source


def _is_guarded(site: Site, again: Repetition) -> bool:
    assert isinstance(again.walk, ast.For)
    return statement_of(site.call) not in again.walk.body or bool(find(again.walk, ast.Continue))


def _is_in_graph(site: Site, place: Place) -> bool:
    """Whether the default graph at the place is the variable's."""
    made = origins(site.target)
    beside = scope_around(place.anchor), graph_context(place.anchor)
    if made and all(isinstance(m, ast.Call) and (scope_around(m), graph_context(m)) == beside for m in made):
        return True
    if isinstance(place, EndOfInit):
        built_here = all(may_run_during(node, place.init.body) for node in trace(site.target).nodes)
        plain = not any(graph_context(node) for node in find(parent(place.init) or place.init, ast.Call))
        return bool(trace(site.target).nodes) and built_here and plain
    return builds_in_graph_of(place.anchor, site.run.session)


def _op_name(site: Site, place: Place, wish: str) -> str:
    name = site.naming.targets[0] if site.naming else None
    is_local = isinstance(name, ast.Name) and scope_around(name) is scope_around(place.anchor)
    if isinstance(name, ast.Name) and is_local and len(all_bindings(name.id, name)) == 1:
        return name.id
    return _new_name(site, place, wish, f"{wish}_op")


def _new_name(site: Site, place: Place, *wishes: str) -> str:
    """A name at the place that the assign's own function does not hide."""
    while scope_around(site.call).owns(name := place.name(*wishes)):
        pass
    return name


def _carried_comments(site: Site) -> list[str]:
    comment = trailing_comment(site.naming).strip() if site.naming else ""
    return [comment] if comment else []


def _unnamed(site: Site) -> list[Edit]:
    return delete_statements(filter(None, [site.naming]))


def _loaded(site: Site, again: Repetition) -> list[Edit]:
    call, edits = feeding.load_call(site)
    statement = statement_of(site.run.call)
    lines = [*_carried_comments(site), call]
    if isinstance(again.walk, ast.ListComp) and is_within(again.walk, statement):
        first, *others = again.walk.generators
        names = find(first.target, ast.Name)
        if others or first.ifs or site.run.fetch is not again.walk or any(all_bindings(n.id, statement) for n in names):
            why = "Write this comprehension as a `for` statement, and run tfmigrate again."
            raise Blocked("comprehension", again.walk, why)
        lines = [f"for {code(first.target)} in {one_line(first.iter)}:", indent_unit(statement) + call]
    elif isinstance(site.run.fetch, ast.ListComp | ast.BinOp):
        raise Blocked("comprehension", site.run.fetch, "Run this assign in a statement of its own.")
    return [*edits, replace_statement(statement, lines), *_unnamed(site)]
