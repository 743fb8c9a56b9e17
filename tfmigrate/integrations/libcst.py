"""tfmigrate as a command of `python -m libcst.tool codemod`."""

from __future__ import annotations

import argparse
from collections.abc import Sequence

import libcst
from libcst.codemod import CodemodCommand, CodemodContext

from tfmigrate.api import migrate_source
from tfmigrate.errors import UsageError
from tfmigrate.reporting.report import not_applied
from tfmigrate.transforms.catalog import rule_named


class MigrateCommand(CodemodCommand):
    DESCRIPTION = (
        "Apply tfmigrate's rules, one file at a time. Callers and pipelines in other files are out of sight: "
        "use `tfmigrate run` for those."
    )

    @staticmethod
    def add_args(arg_parser: argparse.ArgumentParser) -> None:
        for flag, text in [("--select", "Use only"), ("--extend-select", "Add"), ("--ignore", "Leave out")]:
            arg_parser.add_argument(flag, metavar="RULE,..", type=_rule_names, help=f"{text} these rules.")
        arg_parser.add_argument("--unsafe-fixes", action="store_true", help="Apply the unsafe fixes too.")

    def __init__(
        self,
        context: CodemodContext,
        select: Sequence[str] | None = None,
        extend_select: Sequence[str] | None = None,
        ignore: Sequence[str] | None = None,
        unsafe_fixes: bool = False,
    ) -> None:
        super().__init__(context)
        self._choices = (select, ignore, unsafe_fixes)
        self._extend_select = extend_select or ()

    def transform_module_impl(self, tree: libcst.Module) -> libcst.Module:
        result = migrate_source(tree.code, *self._choices, extend_select=self._extend_select)
        for warning in not_applied(result, self.context.filename or "<stdin>"):
            self.warn(warning)
        if not result.changed:
            return tree
        return libcst.parse_module(result.code).with_changes(encoding=tree.encoding)


def _rule_names(text: str) -> list[str]:
    try:
        return [rule_named(name.strip()).name for name in text.split(",")]
    except UsageError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
