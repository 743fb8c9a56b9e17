import click

from tfmigrate.verify import report
from tfmigrate.verify.results import Component, Failure, Measured, PipelineResult, Run, Verification

COMPONENTS = [Component("words", "string", [4])]
RESULT = Verification(
    ["python", "train.py"],
    Run("3.7.16", "1.15.5", "train.py:30"),
    Run("3.11.7", "2.22.0", "train.py:28"),
    [
        PipelineResult(
            "different",
            'batch 1, example 1 differs: words="a|<b>" before, words="\x1b" after',
            [],
            [],
            Measured("queue", "train.py", 9, COMPONENTS, 1, 4, False, 1234.5),
            Measured("dataset", "train.py", 11, COMPONENTS, 1, 4, False, 45678.0),
        )
    ],
)


def test_text():
    assert click.unstyle(report.as_text(RESULT)).splitlines()[:4] == [
        "different: queue at train.py:9 -> dataset at train.py:11",
        '  difference: batch 1, example 1 differs: words="a|<b>" before, words="\\x1b" after',
        "  components: words string[4]",
        "  speed:      1,200 examples/s before, 46,000 after",
    ]


def test_markdown_shows_data_as_plain_text():
    markdown = report.as_markdown(RESULT)
    assert markdown.startswith("## tfmigrate verify: different\n")
    assert "| **different** | 1,200 | 46,000 |" in markdown
    assert r'words="a\|\<b\>" before' in markdown


def test_an_error_is_never_reported_as_same():
    same = PipelineResult("same", None, [], [], None, None)
    result = Verification(["python"], pipelines=[same], errors=[Failure("after", "the program failed", "Traceback")])
    assert (result.verdict, result.exit_code) == ("failed", 2)
    assert "**Error:** after the migration, the program failed\n\n    Traceback" in report.as_markdown(result)
