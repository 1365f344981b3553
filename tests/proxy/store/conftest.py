import pytest

from leadrope.proxy.store import Limits, make_store
from tests.support.valkey import ValkeyServer


@pytest.fixture
def server(tmp_path):
    with ValkeyServer(tmp_path / "valkey") as running:
        yield running


@pytest.fixture
async def connect():
    """Makes stores, not yet opened, and closes them after the test."""
    stores = []

    def make(state, **limits):
        stores.append(make_store(str(state), Limits(**limits)))
        return stores[-1]

    yield make
    for store in stores:
        await store.close()
