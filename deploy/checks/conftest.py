import pytest

from deploy.checks.image import Image
from deploy.checks.traffic import Upstream


@pytest.fixture(scope="session")
def image(tmp_path_factory):
    image = Image(tmp_path_factory.mktemp("image"))
    image.build()
    return image


@pytest.fixture
async def upstream(aiohttp_server):
    upstream = Upstream()
    server = await aiohttp_server(upstream.app, host="127.0.0.1")
    upstream.url = f"http://127.0.0.1:{server.port}"
    return upstream
