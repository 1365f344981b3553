import pytest


@pytest.fixture
async def judge(new_model):
    """The supervisor model."""
    return await new_model()


@pytest.fixture
def supervised(start, judge):
    async def launch(**settings):
        return await start(supervisor_model="judge", supervisor_url=judge.url, **settings)

    return launch
