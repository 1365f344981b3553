import pytest

from tests.support.claude import Claude


@pytest.fixture
def claude(model):
    return Claude(model)
