"""Is an expression a Python value or a graph node, and what happens when a session runs it?

The answer comes from a walk back through everything that the value may be built from. The walk may take in too much,
and says so where it loses the trail, so an effect that it does not report does not happen.
"""

from __future__ import annotations

import ast
import builtins
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from tfmigrate.analysis.arguments import default_of
from tfmigrate.analysis.containers import changes, is_changed_literal, rebindings
from tfmigrate.analysis.control_inputs import (
    control_inputs_at,
    control_inputs_of_callers,
    graph_surgery,
    has_control_inputs,
)
from tfmigrate.analysis.flow import assigned_value
from tfmigrate.analysis.graph_collections import collected, summaries_near, updates_in_place
from tfmigrate.analysis.names import called, qualified
from tfmigrate.analysis.project import code, local_fact, module_of, remembered
from tfmigrate.analysis.purity import ARRAY_LIBRARIES, NUMBER_BUILTINS, is_plain_library
from tfmigrate.analysis.scopes import is_builtin, owner
from tfmigrate.analysis.sessions import as_run
from tfmigrate.analysis.tree import (
    Comprehension,
    Function,
    children,
    function_of,
    is_within,
    last_name,
    parent,
    returned_values,
    walk,
)
from tfmigrate.analysis.values import (
    callees,
    callers,
    classes_of,
    is_self,
    origins,
    passed_arguments,
    stores,
)
from tfmigrate.tfapi import graphs
from tfmigrate.tfapi.effects import Effect, function_effects, is_metric, method_effects

Path = tuple[object, ...]
"""The indices, keys and attributes that will be taken from a value, first one first. None is any item."""

Frames = tuple[tuple[ast.Call | None, Function], ...]
"""The functions that the walk has entered, each with its call. One that is passed as a value has no call."""

_AT_RUN_TIME = Effect.DRAWS | Effect.UPDATES | Effect.CONSUMES | Effect.WRITES | Effect.CALLS_PYTHON
_STATIC_KEYWORDS = ("name", "scope", "dtype", "reuse", "initializer", "regularizer", "padding", "data_format")
_PLAIN_DECORATORS = {"staticmethod", "classmethod", "property", "add_arg_scope"}
_REFLECTION = ("getattr", "eval", "globals", "locals", "vars", "__import__")
_MAX_STEPS = 12000
_MAX_FRAMES = 5


@dataclass
class Trace:
    sources: dict[ast.AST, Effect] = field(default_factory=dict)
    """The code behind each effect that a run has."""
    nodes: set[ast.AST] = field(default_factory=set)
    """The TensorFlow names and calls that the value is built from."""
    unknown: ast.AST | None = None
    """A place where the trail was lost."""
    variables: set[ast.AST] = field(default_factory=set)
    sliced: set[ast.AST] = field(default_factory=set)
    """The variables of which only a part is taken."""

    @property
    def effects(self) -> Effect:
        total = Effect.NONE
        for effect in self.sources.values():
            total |= effect
        return total

    @property
    def is_python(self) -> bool:
        return not self.nodes and self.unknown is None


@remembered
def trace(node: ast.AST) -> Trace:
    whole = Trace()
    for part in trace_parts(node):
        whole.sources |= {at: whole.sources.get(at, effect) | effect for at, effect in part.sources.items()}
        whole.nodes |= part.nodes
        whole.variables |= part.variables
        whole.sliced |= part.sliced
        whole.unknown = whole.unknown or part.unknown
    return whole


def trace_parts(node: ast.AST) -> Iterator[Trace]:
    """The trace piece by piece, for a question that the first piece of some kind answers."""
    walker = _Walk(module_of(node).project.memo.setdefault("trace steps", {}))
    pending = [walker.step_at((node, (), ()))]
    seen = set(pending)
    while pending:
        step = pending.pop()
        if len(seen) > _MAX_STEPS:
            yield Trace(unknown=step.place[0])
            return
        for onward in walker.take(step) if step.onward is None else step.onward:
            if onward not in seen:
                seen.add(onward)
                pending.append(onward)
        if step.found:
            yield step.found


def has_nodes(node: ast.AST) -> bool:
    """Whether the value may be built from any graph node."""
    return any(part.nodes for part in trace_parts(node))


def is_variable(node: ast.expr) -> bool:
    """Whether it is certainly a whole variable, maybe taken from a list or dict of them."""
    found = trace(node)
    return found.unknown is None and bool(found.nodes) and found.nodes == found.variables - found.sliced


def is_tensor(node: ast.AST) -> bool:
    """Whether it is certainly made by TensorFlow, and is no list or dict of the program's own."""
    made = [origin for origin in origins(node) if not isinstance(origin, ast.Constant)]
    return bool(made) and all(
        graphs.makes_nodes(called(origin) or "") or (isinstance(origin, ast.BinOp) and _is_arithmetic(origin))
        for origin in made
    )


def _is_arithmetic(node: ast.BinOp) -> bool:
    lists = any(isinstance(origin, ast.List | ast.ListComp) for side in children(node) for origin in origins(side))
    return has_nodes(node) and not (lists and isinstance(node.op, ast.Add | ast.Mult))


@dataclass(eq=False, slots=True)
class _Step:
    place: tuple[ast.AST, Frames, Path]
    onward: list[_Step] | None = None
    found: Trace | None = None


class _Walk:
    """Takes each step once, since the traces of one program mostly run through the same code."""

    def __init__(self, steps: dict[object, _Step]) -> None:
        self.steps = steps
        self.found = Trace()
        self.onward: list[_Step] = []
        self.frames: Frames = ()

    def step_at(self, place: tuple[ast.AST, Frames, Path]) -> _Step:
        return self.steps.get(place) or self.steps.setdefault(place, _Step(place))

    def take(self, step: _Step) -> list[_Step]:
        node, self.frames, path = step.place
        self.onward = []
        self._step(node, path)
        step.onward, found = self.onward, self.found
        if found.nodes or found.unknown or found.sources or found.variables:
            step.found, self.found = found, Trace()
        return step.onward

    def add(self, nodes: Iterable[ast.AST | None], path: Path = (), frames: Frames | None = None) -> None:
        outer = (self.frames if frames is None else frames)[-_MAX_FRAMES:]
        for node in filter(None, nodes):
            inside = outer
            while inside and not is_within(node, inside[-1][1]):
                inside = inside[:-1]
            self.onward.append(self.step_at((node, inside, path if len(path) < 4 else ())))

    def lose(self, node: ast.AST) -> None:
        self.found.unknown = self.found.unknown or node

    def _step(self, node: ast.AST, path: Path) -> None:
        if isinstance(node, ast.arg):
            self._parameter(node, path)
        elif isinstance(getattr(node, "ctx", None), ast.Store):
            self._stored(node, path)
        elif isinstance(node, ast.Name | ast.Attribute):
            self._read(node, path)
        elif isinstance(node, ast.Call):
            self._call(node, path)
        elif isinstance(node, Function):
            self._enter(None, node, path)
        elif isinstance(node, ast.Subscript):
            key = node.slice.value if isinstance(node.slice, ast.Constant) else None
            self.add([node.value], () if isinstance(node.slice, ast.Slice) else (key, *path))
            self.add([node.slice])
            self._control_inputs(node)
        elif isinstance(node, ast.List | ast.Tuple):
            index = path[0] if path and not any(isinstance(item, ast.Starred) for item in node.elts) else None
            # A list may have been reordered since it was made.
            exact = isinstance(index, int) and index < len(node.elts) and not is_changed_literal(node)
            self.add([node.elts[index]] if exact and isinstance(index, int) else node.elts, path[1:])
        elif isinstance(node, ast.Dict):
            for name, value in zip(node.keys, node.values, strict=True):
                if not (path and isinstance(path[0], str) and isinstance(name, ast.Constant) and name.value != path[0]):
                    self.add([value], path[1:] if name else path)
            self.add(() if path else node.keys)
        elif isinstance(node, Comprehension):
            self.add([node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt], path[1:])
        elif isinstance(node, ast.IfExp):
            self.add([node.body, node.orelse], path)
        elif isinstance(node, ast.BinOp | ast.UnaryOp | ast.Compare | ast.BoolOp | ast.Starred | ast.Slice):
            self.add(children(node))
            self._control_inputs(node)
        elif not isinstance(node, ast.Constant | ast.JoinedStr):
            self.lose(node)

    def _parameter(self, parameter: ast.arg, path: Path) -> None:
        function = function_of(parameter)
        assert function is not None
        if is_self(parameter):
            return self.lose(parameter)
        self._changes(parameter, path)
        depth = max((index for index, frame in enumerate(self.frames) if frame[1] is function), default=None)
        if depth is None:
            known = callers(function)
            calls, outer = known.calls, self.frames[:0]
            if known.doubts or not known.calls:
                self.lose(parameter)
        else:
            # A function that is passed as a value gets its arguments from the call that it is passed to.
            calls, outer = list(filter(None, [self.frames[depth][0]])), self.frames[:depth]
            self.add([default_of(parameter)] * (not calls), path, ())
        for call in calls:
            passed = passed_arguments(call, function)
            if passed is None or parameter in (function.args.vararg, function.args.kwarg):
                self.add([*call.args, *(keyword.value for keyword in call.keywords), default_of(parameter)], (), outer)
            else:
                self.add([passed.get(parameter.arg, default_of(parameter))], path, outer)
        return None

    def _stored(self, target: ast.AST, path: Path) -> None:
        above = parent(target)
        if isinstance(target, ast.Name | ast.Attribute):
            self._changes(target, path)
        if value := assigned_value(target):
            self.add([value], path)
        elif isinstance(above, ast.AugAssign):
            self.add([above.value])
            if isinstance(target, ast.Name | ast.Attribute):
                self._read(target, ())
            self._control_inputs(target)
        elif isinstance(above, ast.Tuple | ast.List):
            starred = any(isinstance(item, ast.Starred) for item in above.elts)
            self.add([above], (None if starred else list(children(above)).index(target), *path))
        elif isinstance(above, ast.For | ast.comprehension):
            self.add([above.iter], (None, *path))
        elif isinstance(above, ast.withitem):
            self.add([above.context_expr])
        else:
            self.lose(target)

    def _changes(self, store: ast.AST, path: Path) -> None:
        for change in changes(store):
            if isinstance(change.at, ast.AugAssign) and change.at.target in rebindings(store):
                continue
            if change.key is None or not path or path[0] in (None, change.key):
                self.add(change.values)

    def _read(self, node: ast.Name | ast.Attribute, path: Path) -> None:
        if name := qualified(node):
            return self._outside(node, name)
        if isinstance(node, ast.Name):
            if found := stores(node):
                self.add(found, path)
            elif owner(node.id, node) or node.id in _REFLECTION or not _is_builtin_name(node):
                self.lose(node)
        elif found := stores(node):
            self.add(found, path, frames=())
            made = [origin for origin in origins(node.value) if not isinstance(origin, ast.Constant)]
            if any(isinstance(store, ast.Attribute) for store in found) and not all(map(classes_of, made)):
                self.lose(node)
        elif node.attr not in graphs.STATIC_ATTRIBUTES:
            if node.attr in ("initializer", "init"):
                self.found.sources[node] = Effect.UPDATES
            self.add([node.value], (node.attr, *path))
        return None

    def _outside(self, node: ast.AST, name: str) -> None:
        if graphs.is_opaque(name) or not (name.startswith("tf.") or is_plain_library(name)):
            self.lose(node)
        if graphs.makes_nodes(name):
            self.found.nodes.add(node)
            self._record(node, function_effects(name))
            if name.startswith(("tf.contrib.layers.", "tf.contrib.slim.")) and updates_in_place(module_of(node).tree):
                self._record(node, Effect.UPDATES)

    def _record(self, node: ast.AST, effects: Effect) -> None:
        if effects & _AT_RUN_TIME:
            self.found.sources[node] = self.found.sources.get(node, Effect.NONE) | effects & _AT_RUN_TIME

    def _enter(self, call: ast.Call | None, function: Function, path: Path) -> None:
        decorators = [getattr(node, "func", node) for node in getattr(function, "decorator_list", ())]
        if {last_name(node) for node in decorators} - _PLAIN_DECORATORS:
            self.lose(function)
        is_recursive = any(entered is function for _, entered in self.frames)
        frames = () if is_recursive else (*self.frames, (call, function))
        returned, yielded = _results(function)
        self.add(returned, path, frames)
        self.add(yielded, (), frames)

    def _call(self, call: ast.Call, path: Path) -> None:
        name = called(call) or ""
        if as_run(call) or is_builtin(call.func, *NUMBER_BUILTINS) or name.partition(".")[0] in ARRAY_LIBRARIES:
            return
        if name.startswith("tf."):
            if not self._tensorflow_call(call, name, path):
                return
        elif is_builtin(call.func, "zip", "enumerate") and len(path) > 1 and isinstance(index := path[1], int):
            counts = last_name(call.func) == "enumerate"
            if not any(isinstance(arg, ast.Starred) for arg in call.args):
                self.add(call.args[:index] if counts else call.args[index : index + 1], (None, *path[2:]))
                return
        elif not name and not self._project_call(call, path):
            return
        elif name:
            self._outside(call, name)
        keywords = [k.value for k in call.keywords if not (name and (k.arg or "").endswith(_STATIC_KEYWORDS))]
        self.add([*call.args, *keywords])
        self._control_inputs(call)

    def _tensorflow_call(self, call: ast.Call, name: str, path: Path) -> bool:
        """Returns whether the arguments are part of the value."""
        if is_metric(name) and path[:1] == (0,):
            self.found.nodes.add(call)
            return False
        self._outside(call, name)
        key = code(call.args[0]) if call.args and name.startswith("tf.get_collection") else ""
        is_list = name in graphs.VARIABLE_LISTS or last_name(call.args[0] if key else call) in _VARIABLE_COLLECTIONS
        if name in graphs.VARIABLES or is_list:
            self.found.variables.add(call)
            if len(path) > is_list:
                self.found.sliced.add(call)
            return False
        if name in graphs.MERGE_ALL:
            self.add(summaries_near(module_of(call).tree), frames=())
        elif name.startswith("tf.get_collection"):
            values = collected(call, key)
            self.add(values, frames=())
            if not key.endswith("REGULARIZATION_LOSSES") and (not values or "GraphKeys" in key):
                self.lose(call)
        stops = name in ("tf.placeholder", "tf.sparse_placeholder") or function_effects(name) & Effect.CONSUMES
        return graphs.makes_nodes(name) and not stops

    def _project_call(self, call: ast.Call, path: Path) -> bool:
        """Returns whether the arguments are part of the value."""
        func = call.func
        if isinstance(func, ast.Attribute) and not stores(func):
            if func.attr in graphs.STATIC_ATTRIBUTES:
                return False
            if func.attr in graphs.OPAQUE_METHODS:
                self.lose(call)
            effects = method_effects(func.attr)
            if effects & Effect.CONSUMES and all(map(_is_input, origins(func.value))):
                # What runs before a queue or an iterator is no part of this run.
                self._record(call, effects)
                self.found.nodes.add(call)
                return False
            self._record(call, effects)
            self.add([func.value])
            return True
        made = origins(func)
        functions = [] if any(isinstance(origin, ast.ClassDef) for origin in made) else callees(call)
        if functions and all(isinstance(origin, Function) or classes_of(origin) for origin in made):
            for function in functions:
                self._enter(call, function, path)
            self._control_inputs(call)
            return False
        self.add([func])
        return True

    def _control_inputs(self, node: ast.AST) -> None:
        if has_control_inputs(module_of(node).tree):
            self.add(control_inputs_at(node))
            if not self.frames and (function := function_of(node)):
                self.add(control_inputs_of_callers(function), frames=())
        if edit := graph_surgery(module_of(node).tree):
            self.lose(edit)


_VARIABLE_COLLECTIONS = {f"{kind}VARIABLES" for kind in ("", "GLOBAL_", "TRAINABLE_", "LOCAL_", "MODEL_", "METRIC_")}


@local_fact
def _results(function: Function) -> tuple[list[ast.expr], list[ast.expr | None]]:
    yields = [node for node in walk(function, into_functions=False) if isinstance(node, ast.Yield | ast.YieldFrom)]
    return returned_values(function), [node.value for node in yields]


def _is_input(origin: ast.AST) -> bool:
    made_by = last_name(origin.func) if isinstance(origin, ast.Call) else None
    return made_by in ("make_one_shot_iterator", "make_initializable_iterator") or is_tensor(origin)


def _is_builtin_name(node: ast.Name) -> bool:
    return hasattr(builtins, node.id) or node.id in ("xrange", "unicode", "long", "__file__")
