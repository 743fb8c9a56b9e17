import pytest

from tests.runtimes import interpreter
from tests.verify.pipelines import CASES, program
from tests.verify.tools import verify_versions


@pytest.fixture(scope="module", params=["tf1", "tf2"])
def verified(request, tmp_path_factory):
    """The queues run on TensorFlow 1, and the datasets on each version."""
    scratch = tmp_path_factory.mktemp("verdicts")
    options = ["--batches", 256, "--timeout", 3000, "--after-python", interpreter(request.param)]
    result = verify_versions(scratch, program("before", CASES), program("after", CASES), interpreter("tf1"), *options)
    assert result.report["errors"] == []
    assert result.report["after"]["tensorflow"][0] == request.param[-1]
    return result


@pytest.mark.parametrize("name", CASES)
def test_verdict(verified, name):
    pipeline = verified.pipeline(f"<{name}_>")
    assert pipeline["verdict"] == CASES[name].verdict, pipeline
    assert CASES[name].says in (pipeline["reason"] or "\n".join(pipeline["agreed"]))


def test_a_difference_sets_the_exit_code(verified):
    assert (verified.exit_code, verified.report["verdict"]) == (1, "different")
    assert len(verified.report["pipelines"]) == len(CASES)


def test_an_inconclusive_verdict_says_what_agreed(verified):
    agreed = "\n".join(verified.pipeline("<augmented_>")["agreed"])
    assert "the set of examples of built['<augmented_>'][1]: 22 distinct" in agreed


def test_both_sides_are_timed_and_bounded(verified):
    for side in ("before", "after"):
        measured = verified.pipeline("<less_than_a_pass_>")[side]
        assert measured["examples_per_second"] > 0
        assert (measured["batches"], measured["examples"], measured["ended"]) == (256, 1024, False)
