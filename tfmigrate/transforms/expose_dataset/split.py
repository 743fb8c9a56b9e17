"""Splits a function at its iterator: the part before it becomes a sibling that returns the Dataset."""

from __future__ import annotations

import ast
import re

from tfmigrate.analysis.arguments import is_method
from tfmigrate.analysis.datasets import is_dataset
from tfmigrate.analysis.flow import binding_at, reaching, reads_of
from tfmigrate.analysis.names import called
from tfmigrate.analysis.project import code, module_of, span
from tfmigrate.analysis.scopes import is_builtin, parameters, scope
from tfmigrate.analysis.tree import ancestors, block_of, call_of, find, is_within, last_name, parent, statement_of, walk
from tfmigrate.analysis.values import callees
from tfmigrate.editing.fix import Edit, Span, splice
from tfmigrate.editing.layout import reindent
from tfmigrate.editing.statements import Blocked, formatted, lines_of, replace, text_of
from tfmigrate.editing.style import fresh_name, indent_of
from tfmigrate.tfapi.effects import Effect, function_effects
from tfmigrate.transforms.expose_dataset.handover import Handover

_SCOPES = ("tf.name_scope", "tf.variable_scope", "tf.device")
_PURE_BUILTINS = ("len", "int", "float", "str", "min", "max", "abs", "round", "range", "xrange", "sorted", "list")
_PURE_FUNCTIONS = re.compile(r"os\.path\..+|os\.listdir|glob\.glob|math\..+|numpy\.(ceil|floor|prod|shape)")


class Split:
    def __init__(self, function: ast.FunctionDef, handover: Handover) -> None:
        self.function = function
        self.handover = handover
        self.cut = statement_of(handover.call)
        self.scopes = self._scopes_around_cut()
        spine = [*self.scopes, self.cut]
        docstring = function.body[:1] * (ast.get_docstring(function) is not None)
        self.before = [s for step in spine for s in block_of(step)[: block_of(step).index(step)] if s not in docstring]
        self.after = [s for step in spine[::-1] for s in block_of(step)[block_of(step).index(step) + 1 :]]
        self.takes_scope = self._can_take_scope()
        self._check_flow()
        self.kept = self._still_needed()

    @property
    def roots(self) -> list[ast.AST]:
        """What the sibling runs."""
        headers = [item for block in self.scopes for item in block.items] * self.takes_scope
        return [self.function.args, *headers, *self.before, self.handover.dataset]

    def _scopes_around_cut(self) -> list[ast.With]:
        above = list(ancestors(self.cut))
        found = []
        for node in reversed(above[: above.index(self.function)]):
            if not isinstance(node, ast.With) or any(called(item.context_expr) not in _SCOPES for item in node.items):
                why = "The iterator is made inside this block. Let the block build the dataset, and iterate after it."
                raise Blocked("iterator-in-block", node, why)
            found.append(node)
        return found

    def _can_take_scope(self) -> bool:
        """A name scope goes to the sibling where nothing but the iterator would be left in it."""
        items = [item for block in self.scopes for item in block.items]
        only_names = all(called(item.context_expr) == "tf.name_scope" and not item.optional_vars for item in items)
        return len(self.scopes) == 1 and only_names and not self.computes_after

    @property
    def computes_after(self) -> bool:
        """Whether the function does more with a batch than return it."""
        nodes = [node for statement in (self.cut, *self.after) for node in walk(statement)]
        rest = [node for node in nodes if not is_within(node, self.handover.call)]
        calls = [node.func for node in rest if isinstance(node, ast.Call)]
        only_iterates = all(last_name(callee) == "get_next" or is_builtin(callee, "list") for callee in calls)
        return bool(self.handover.helper) or not only_iterates or any(isinstance(node, ast.BinOp) for node in rest)

    def _is_moved(self, node: ast.AST) -> bool:
        return any(is_within(node, part) for part in (*self.before, self.handover.dataset))

    def _check_flow(self) -> None:
        for node in walk(self.function, into_functions=False):
            returns_early = isinstance(node, ast.Return) and self._is_moved(node)
            if returns_early or isinstance(node, ast.Yield | ast.YieldFrom | ast.Global | ast.Nonlocal):
                why = "The function cannot be cut in two around this. Move the dataset's code to a function by hand."
                raise Blocked("control-flow", node, why)
        for name in (name for part in (*self.before, self.handover.dataset) for name in find(part, ast.Name)):
            for binding in reaching(name) if isinstance(name.ctx, ast.Load) else ():
                is_local = binding.node in scope(self.function).binding_at and not isinstance(binding.node, ast.arg)
                if is_local and not self._is_moved(binding.node):
                    why = f"The dataset's code reads `{name.id}`, which is set where it could not follow. Pass it in."
                    raise Blocked("shared-value", binding.node, why)
        if self.scopes and not self.takes_scope:
            outside = [s for s in self.before if not is_within(s, self.scopes[-1])]
            for call in (call for statement in outside for call in find(statement, ast.Call)):
                if function_effects(called(call) or "") & (Effect.CREATES_VARIABLES | Effect.SUMMARIZES):
                    why = "This would move into the scope below it and get another name. Move it out of the function."
                    raise Blocked("renamed-by-scope", call, why)

    def _still_needed(self) -> list[ast.stmt]:
        """The statements before the cut whose values the rest reads. Both functions run them."""
        kept: list[ast.stmt] = []
        while needed := [pair for pair in self._bindings() if pair[0] not in kept and self._is_read(pair[1], kept)]:
            statement, target = needed[0]
            if not self._can_repeat(statement):
                binding = binding_at(target)
                why = (
                    f"The code after the iterator needs `{binding.name if binding else ''}` too, and computing it "
                    "twice might differ. Compute it in the caller and pass it in."
                )
                raise Blocked("shared-value", statement, why)
            kept.append(statement)
        return kept

    def _bindings(self) -> list[tuple[ast.stmt, ast.AST]]:
        own = scope(self.function).binding_at
        dataset = self.handover.dataset
        # The wrapper binds the dataset's name again.
        handed = [binding.node for binding in reaching(dataset)] if isinstance(dataset, ast.Name) else []
        return [(s, node) for s in self.before for node in walk(s) if node in own and node not in handed]

    def _is_read(self, target: ast.AST, kept: list[ast.stmt]) -> bool:
        headers = [item for block in self.scopes for item in block.items] * self.takes_scope
        reads = [read for read in reads_of(target) if not any(is_within(read, item) for item in headers)]
        return any(not self._is_moved(read) or any(is_within(read, s) for s in kept) for read in reads)

    def _can_repeat(self, statement: ast.stmt) -> bool:
        if not isinstance(statement, ast.Assign) or not all(map(_is_pure, find(statement, ast.Call))):
            return False
        names = {parameter.arg for parameter in parameters(self.function)}
        targets = [node for node in walk(statement) if isinstance(getattr(node, "ctx", None), ast.Store)]
        if not all(isinstance(t, ast.Tuple) or (isinstance(t, ast.Name) and t.id not in names) for t in targets):
            return False
        # Nothing that moves away may change what it reads or makes.
        involved = {node.id for node in find(statement, ast.Name) if not call_of(node)}
        others = [node for s in self.before if s is not statement for node in find(s, ast.Name) if node.id in involved]
        read = {node.attr for node in find(statement, ast.Attribute)}
        return not any(_may_change(node, read) for node in others)

    def edits(self, name: str, respellings: list[Edit]) -> list[Edit]:
        """The two functions. `respellings` are applied wherever their code ends up."""
        whole = lines_of(self.function)
        own = _inside(whole, respellings)
        at = lines_of(self.function, comments=True).start
        gap = "\n" * (1 if isinstance(parent(self.function), ast.ClassDef) else 2)
        sibling = Edit(whole.path, at, at, self._header(name, own) + self._sibling_body(own) + gap)
        return [sibling, *self._wrapper(name, own), *(edit for edit in respellings if edit not in own)]

    def _sibling_body(self, edits: list[Edit]) -> str:
        dataset, indent = self.handover.dataset, indent_of(self.function.body[0])
        if self.takes_scope:
            where = self._stretch(self.scopes[0])[1]
            moved = self._text(Span(where.path, where.start, self._stretch(self.cut)[1].end), edits)
            indent = indent_of(self.cut)
        else:
            moved = "".join(self._moved_block(step, edits, indent) for step in (*self.scopes, self.cut))
        result = self._text(span(dataset), edits)
        result = f"({result})" if "\n" in result else result
        return f"{moved.rstrip()}\n{indent}return {result}\n".lstrip("\n")

    def _wrapper(self, name: str, respellings: list[Edit]) -> list[Edit]:
        dataset, indent = self.handover.dataset, indent_of(self.function.body[0])
        variable = dataset.id if isinstance(dataset, ast.Name) else fresh_name(self.cut, "dataset", "batches")
        call = f"{variable} = {self._call(name)}"
        leaving = [span(dataset), *(self._stretch(step)[1] for step in (*self.scopes, self.cut))]
        edits = [edit for edit in respellings if not any(_inside(where, [edit]) for where in leaving)]
        edits.append(replace(dataset, variable))
        if not self.takes_scope:
            return [*(self._emptied(step, call) for step in (*self.scopes, self.cut)), *edits]
        path, end = span(dataset).path, lines_of(self.scopes[0]).end
        whole = Span(path, self._stretch(self.scopes[0])[1].start, end)
        rest = reindent(self._text(Span(path, self._stretch(self.cut)[1].end, end), edits), indent_of(self.cut), indent)
        text = self._copies(self.before, indent) + formatted([call], self.function, indent) + rest
        return [Edit(path, whole.start, end, text), *(edit for edit in edits if not _inside(whole, [edit]))]

    def _text(self, where: Span, edits: list[Edit]) -> str:
        return splice(text_of(where, self.function), _inside(where, edits), where.start)

    def _stretch(self, step: ast.stmt) -> tuple[list[ast.stmt], Span]:
        """The statements that come before `step` in its block, and their lines."""
        statements = [statement for statement in block_of(step) if statement in self.before]
        end = lines_of(step, comments=True).start
        start = lines_of(statements[0], comments=True).start if statements else end
        return statements, Span(span(step).path, start, end)

    def _moved_block(self, step: ast.stmt, edits: list[Edit], indent: str) -> str:
        return reindent(self._text(self._stretch(step)[1], edits), indent_of(step), indent)

    def _emptied(self, step: ast.stmt, call: str) -> Edit:
        statements, where = self._stretch(step)
        text = self._copies(statements, indent_of(step)) + formatted([call] * (step is self.cut), step)
        return Edit(where.path, where.start, where.end, text)

    def _copies(self, statements: list[ast.stmt], indent: str) -> str:
        kept = [statement for statement in statements if statement in self.kept]
        return "".join(reindent(self._text(lines_of(s), []), indent_of(s), indent) for s in kept)

    def _header(self, name: str, edits: list[Edit]) -> str:
        function, indent = self.function, indent_of(self.function)
        decorators = [d for d in function.decorator_list if last_name(d) in ("staticmethod", "classmethod")]
        start, text = span(function).start, module_of(function).text
        opening = text.index("(", start)
        parts = [*parameters(function), *function.args.defaults, *filter(None, function.args.kw_defaults)]
        last = max((span(part).end for part in parts), default=opening + 1)
        closing = re.compile(r"(?:[\s,/)]|#.*)*?\)(?=\s*(?::|->))").match(text, last)
        assert closing
        signature = self._text(Span(span(function).path, opening, closing.end()), edits)
        # Parameters that were lined up with the bracket stay so.
        aligned = "\n" + " " * (len(indent) + opening - start + 1)
        signature = signature.replace(aligned, aligned + " " * (len(name) - len(function.name)))
        docstring = f'{indent_of(function.body[0])}"""The tf.data.Dataset that {function.name}() reads."""\n'
        return "".join(f"{indent}@{code(d)}\n" for d in decorators) + f"{indent}def {name}{signature}:\n{docstring}"

    def _call(self, name: str) -> str:
        spec, home = self.function.args, parent(self.function)
        arguments = [parameter.arg for parameter in (*spec.posonlyargs, *spec.args)]
        if isinstance(home, ast.ClassDef):
            name = f"{arguments.pop(0) if is_method(self.function) and arguments else home.name}.{name}"
        arguments += [f"*{spec.vararg.arg}"] if spec.vararg else []
        arguments += [f"{parameter.arg}={parameter.arg}" for parameter in spec.kwonlyargs]
        arguments += [f"**{spec.kwarg.arg}"] if spec.kwarg else []
        return f"{name}({', '.join(arguments)})"


def _inside(where: Span, edits: list[Edit]) -> list[Edit]:
    return [edit for edit in edits if edit.path == where.path and where.start <= edit.start < where.end]


def _is_pure(call: ast.Call) -> bool:
    return is_builtin(call.func, *_PURE_BUILTINS) or bool(_PURE_FUNCTIONS.fullmatch(called(call) or ""))


def _may_change(name: ast.Name, attributes_read: set[str]) -> bool:
    """Whether this mention may change the object, or let other code change it."""
    above = parent(name)
    if isinstance(above, ast.Attribute):
        if call := call_of(above):
            return called(call) is None
        return not isinstance(above.ctx, ast.Load) and above.attr in attributes_read
    if isinstance(above, ast.Subscript):
        return above.value is name and not isinstance(above.ctx, ast.Load)
    taker = parent(above) if isinstance(above, ast.keyword) else above
    if isinstance(taker, ast.Call) and taker.func is not name:
        is_tensorflow = (called(taker) or "").startswith("tf.") or (is_dataset(taker) and not callees(taker))
        return not (is_tensorflow or _is_pure(taker) or is_builtin(taker.func, "print"))
    return isinstance(above, ast.AugAssign | ast.Assign)
