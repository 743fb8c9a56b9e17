"""Queues add summaries of their own. Without them, `merge_all()` may return None, which cannot be fetched."""

from __future__ import annotations

import ast

from tfmigrate.analysis.flow import reads_of
from tfmigrate.analysis.imports import related_modules
from tfmigrate.analysis.names import called, calls_to
from tfmigrate.analysis.project import code, module_of
from tfmigrate.analysis.tree import Function, ancestors, dotted, function_of, parent, position, statement_of
from tfmigrate.editing.statements import formatted
from tfmigrate.editing.style import indent_unit, quoted
from tfmigrate.tfapi.effects import Effect, function_effects
from tfmigrate.transforms.queue_pipeline.captures import conduct_of
from tfmigrate.transforms.queue_pipeline.job import Job

_WHY = "# The input queues used to add the only summaries."


def guard_merged_summaries(job: Job) -> None:
    homes = dict.fromkeys(module_of(producer) for producer in job.trace.producers)
    for module in dict.fromkeys(related for home in homes for related in related_modules(home)):
        for merge in calls_to(module, "tf.summary.merge_all", "tf.merge_all_summaries"):
            if not merge.args and not merge.keywords and _WHY not in module.text and not _has_other_summaries(merge):
                _guard(job, merge)


def _has_other_summaries(merge: ast.Call) -> bool:
    module, function = module_of(merge), function_of(merge)
    for call in module.nodes(ast.Call):
        is_earlier = function_of(call) is not function or position(call) < position(merge)
        if is_earlier and function_effects(called(call) or "") & Effect.SUMMARIZES:
            return True
    home = next(above for above in ancestors(merge) if isinstance(above, Function | ast.Module))
    earlier = [statement for statement in getattr(home, "body", ()) if position(statement) < position(merge)]
    return bool(conduct_of(earlier).with_effect(Effect.SUMMARIZES))


def _guard(job: Job, merge: ast.Call) -> None:
    statement, tf = statement_of(merge), job.draft.tf(merge)
    empty = f"{tf.common('constant')}({quoted('', merge)})"
    target = statement.targets[0] if isinstance(statement, ast.Assign) and parent(merge) is statement else None
    if target and dotted(target):
        reads = reads_of(target)
        if isinstance(target, ast.Name) and (not reads or any(isinstance(parent(read), ast.Compare) for read in reads)):
            return
        unit = indent_unit(merge)
        job.draft.add(
            statement, [f"if {code(target)} is None:", unit + _WHY, f"{unit}{code(target)} = {empty}"], after=True
        )
    elif parent(merge) is not statement or not isinstance(statement, ast.Expr):
        line = f"{tf.v1('add_to_collection')}({tf.v1('GraphKeys.SUMMARIES')}, {empty})"
        job.draft.insert(statement, formatted([_WHY, line], statement), above_comments=True)
