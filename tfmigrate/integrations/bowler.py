"""tfmigrate as a step of a Bowler query. Needs the extra `tfmigrate[bowler]`."""

from __future__ import annotations

import logging
from collections.abc import Iterable
from typing import Any

from bowler import Query
from fissix import pygram, pytree
from fissix.pgen2.driver import Driver
from fissix.pgen2.parse import ParseError

from tfmigrate.api import migrate_source
from tfmigrate.reporting.report import not_applied
from tfmigrate.transforms.catalog import choose_rules

_log = logging.getLogger("tfmigrate")


def with_tfmigrate(
    query: Query,
    select: Iterable[str] | None = None,
    ignore: Iterable[str] | None = None,
    unsafe: bool = False,
    *,
    extend_select: Iterable[str] = (),
) -> Query:
    """Add tfmigrate's rules to `query`, to be applied one file at a time.

    Callers and pipelines in other files are out of sight: use `tfmigrate run` for those. Findings that are not applied
    are logged as warnings.
    """
    rules = [rule.name for rule in choose_rules(select, ignore, extend_select)]

    def migrate_file(root: Any, capture: object, filename: str) -> None:
        result = migrate_source(str(root), rules, unsafe=unsafe)
        for warning in not_applied(result, filename):
            _log.warning("%s", warning)
        if result.changed:
            # The root has no parent to be replaced in, so it takes over the new tree's children.
            root.children = _parse(result.code).children
            for child in root.children:
                child.parent = root
            root.changed()

    return query.select_root().modify(migrate_file)


def _parse(code: str) -> Any:
    try:
        return Driver(pygram.python_grammar_no_print_statement, pytree.convert).parse_string(code)
    except ParseError:
        return Driver(pygram.python_grammar, pytree.convert).parse_string(code)
