"""Every rule, in the order in which their fixes are applied. A rule's code is imported only when a file needs it."""

from __future__ import annotations

import functools
import importlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

from tfmigrate.errors import UsageError

if TYPE_CHECKING:
    from tfmigrate.analysis.project import Module
    from tfmigrate.editing.fix import Diagnostic


@dataclass(frozen=True)
class Rule:
    name: str
    summary: str
    triggers: tuple[bytes, ...]
    """Patterns that must all occur in a file before it is parsed for this rule."""
    default: bool = True
    follows_other_files: bool = False
    """A fix in another file can give this rule work in a file where it had found nothing."""

    @property
    def module_name(self) -> str:
        return f"tfmigrate.transforms.{self.name.replace('-', '_')}"

    def concerns(self, data: bytes) -> bool:
        return all(any(pattern.search(data) for pattern in _alternatives(trigger)) for trigger in self.triggers)

    def check(self, module: Module) -> list[Diagnostic]:
        return list(importlib.import_module(self.module_name).check(module))

    def page(self) -> str:
        from pathlib import Path

        package = Path(__file__).parents[1]
        folder = package / "pages" if (package / "pages").is_dir() else package.parent / "docs" / "rules"
        return (folder / f"{self.name}.md").read_text(encoding="utf-8")


@functools.cache
def _alternatives(trigger: bytes) -> list[re.Pattern[bytes]]:
    """`re` finds a pattern that starts with plain text many times faster than a choice of several."""
    cuts, depth = [-1], 0
    for token in re.finditer(rb"\\.|\[(?:\\.|[^\]\\])*\]|[()|]", trigger):
        depth += (token[0] == b"(") - (token[0] == b")")
        if token[0] == b"|" and not depth and not trigger.startswith(b"(?"):
            cuts.append(token.start())
    return [re.compile(trigger[start + 1 : end]) for start, end in pairwise([*cuts, len(trigger)])]


RULES: tuple[Rule, ...] = (
    Rule(
        "queue-pipeline",
        "Producers, readers and batchers become tf.data",
        (
            rb"input_producer|limit_epochs|train\.(maybe_)?batch|shuffle_batch|batch_join|Queue\b|DataProvider|prefetch_q",
        ),
    ),
    Rule(
        "queue-runners",
        "Removes Coordinator and start_queue_runners code with nothing left to do",
        (rb"start_queue_runners",),
        follows_other_files=True,
    ),
    Rule(
        "load-outside-function",
        "Moves Python data loading out of a tf.function step",
        (rb"\.function\b|import.*\bfunction\b",),
    ),
    Rule(
        "hoist-assign",
        "Builds an in-loop assign once",
        (rb"assign(_add|_sub)?\s*\(|import.*assign", rb"\.run\b|\.eval\b"),
    ),
    Rule(
        "hoist-op",
        "Builds other loop-invariant graph nodes once",
        (rb"\.run\b(?<!app\.run)|\.eval\b|Saver", rb"for\b|while\b|self\b"),
    ),
    Rule(
        "merge-runs",
        "Combines separate sess.run and .eval() calls",
        (rb"(?s)\.(run|eval)\b(?<!app\.run).*\.(run|eval)\b(?<!app\.run)",),
    ),
    Rule(
        "init-local-variables",
        "Initialises the local variables of metrics and epoch counters",
        (
            rb"global_variables_initializer|initialize_all_variables|initializers\.global_v|\.init\w*\)|metrics|\.restore\b",
        ),
    ),
    Rule(
        "flush-summaries",
        "Flushes a summary writer that loses its last points",
        (rb"create_file_writer|FileWriter",),
    ),
    Rule(
        "unwrap-py-func",
        "Takes a TF-only function out of py_func in Dataset.map",
        (rb"py_func|numpy_function",),
    ),
    Rule(
        "map-signature",
        "A map function with the wrong arity, or one that returns set_shape's None",
        (rb"\.map\(", rb"tensorflow|\btf\."),
    ),
    Rule(
        "keras-raw-op",
        "Puts raw ops on symbolic Keras tensors into a layer",
        (rb"keras", rb"Input\b"),
    ),
    Rule(
        "graph-constant",
        "A whole data set embedded in the graph (the 2 GB limit)",
        (
            rb"convert_to_tensor|constant\(|train\.batch\(|shuffle_batch\(|slice_input_producer|from_tensor_slices",
            rb"convert_to_tensor|train\.(shuffle_)?batch\(|_slices|slice_input|imread|Image\.open|load\w*\(",
        ),
    ),
    Rule(
        "record-schema",
        "A TFRecord parse spec that disagrees with the project's writer",
        (rb"parse_(single_)?example",),
    ),
    Rule(
        "cache-after-random",
        "Dataset.cache() after random augmentation, which freezes it",
        (rb"\.cache\b",),
    ),
    Rule(
        "vectorize-parse",
        "Parses a batch at once instead of record by record",
        (rb"\.map\b", rb"parse_single_example|decode_csv|decode_raw"),
    ),
    Rule(
        "expose-dataset",
        "Gives a pipeline a function that returns its Dataset, for eager code",
        (rb"make_\w+_iterator|tf\.data\.",),
        default=False,
    ),
    Rule(
        "compat-v1",
        "Makes graph-mode code start on TensorFlow 2",
        (rb"tensorflow|tf\.",),
        default=False,
    ),
    Rule(
        "tf2-blocker",
        "Reports what still stands between the project and TensorFlow 2",
        (rb"tensorflow|tf\.|\bprint +[^\s(=]|\bexcept [\w.]+ *,|xrange",),
        default=False,
    ),
)


def rule_named(name: str) -> Rule:
    for rule in RULES:
        if rule.name == name:
            return rule
    import difflib

    nearest = difflib.get_close_matches(name, [rule.name for rule in RULES], n=1)
    hint = f"Did you mean {nearest[0]}?" if nearest else "`tfmigrate rules` lists them."
    raise UsageError(f"There is no rule {name!r}. {hint}")


def choose_rules(
    select: Iterable[str] | None = None, ignore: Iterable[str] | None = None, extend_select: Iterable[str] = ()
) -> list[Rule]:
    chosen = {rule for rule in RULES if rule.default} if select is None else set(map(rule_named, select))
    chosen = (chosen | set(map(rule_named, extend_select))) - set(map(rule_named, ignore or ()))
    return [rule for rule in RULES if rule in chosen]
