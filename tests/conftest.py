import pytest

from tests.runtimes import Runtime


def pytest_addoption(parser):
    parser.addoption("--update-golden", action="store_true", help="rewrite the golden files from today's output")


@pytest.fixture(scope="session")
def tf1():
    runtime = Runtime("tf1")
    yield runtime
    runtime.close()


@pytest.fixture(scope="session")
def tf2():
    runtime = Runtime("tf2")
    yield runtime
    runtime.close()


@pytest.fixture(params=["tf1", "tf2"])
def tensorflow(request):
    """Runs the test once on each TensorFlow."""
    return request.getfixturevalue(request.param)
