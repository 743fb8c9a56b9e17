from tests.review.conftest import repo, toy

__all__ = ["repo", "toy"]
