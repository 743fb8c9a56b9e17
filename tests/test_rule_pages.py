"""A rule's page has the usual sections, and its examples are what the rule really does.

Each Python block under "Before" must become the block under the next "After", with unsafe fixes on. Each one under
"Reported" must get a finding and stay as it is.
"""

import re

import pytest

from tests.tools import migrated
from tfmigrate.transforms.catalog import RULES


def examples(page, heading):
    return re.findall(rf"(?ms)^#+ {heading}\n(?:(?!^#).)*?^```python\n(.*?)^```", page)


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.name)
def test_page(rule):
    page = rule.page()
    assert page.startswith(f"# {rule.name}\n")
    assert "\n## Why\n" in page
    befores, reported = examples(page, "Before"), examples(page, "Reported")
    assert befores or reported
    for before, after in zip(befores, examples(page, "After"), strict=True):
        assert migrated(before, rule.name, unsafe=True).code == after != before
    for code in reported:
        result = migrated(code, rule.name, unsafe=True)
        assert result.findings
        assert not result.changed
