import pytest

from tests.wire.clients import CLIENTS


@pytest.fixture(params=CLIENTS, ids=lambda kind: kind.name)
def dialect(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def stream(request):
    return request.param


@pytest.fixture
def client(proxy, dialect, stream):
    return dialect(proxy, stream)


@pytest.fixture
def streamer(proxy, dialect):
    return dialect(proxy, stream=True)
