"""A Bedrock that checks signatures, for real SDKs with made-up keys and no way off this machine."""

import os
from pathlib import Path

import pytest

from tests.clouds.sigv4 import PROXY_LOGIN, check
from tests.support.clouds import serve_cloud


def pytest_collect_file():
    is_offline = Path("/proc/net/route").read_text().count("\n") <= 1
    if not (is_offline and os.environ.get("AWS_EC2_METADATA_DISABLED")):
        pytest.exit("run these through .ci/clouds, which cuts the network and hides every login")


@pytest.fixture(autouse=True)
def _the_proxys_own_login(monkeypatch):
    for name, value in PROXY_LOGIN.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
async def cloud(aiohttp_server, model):
    return await serve_cloud(aiohttp_server, model)


@pytest.fixture
def bedrock(cloud):
    cloud.check = check
    return cloud


@pytest.fixture
async def proxy(start, bedrock):
    return await start(upstreams={"bedrock": bedrock.url}, aws_signing=True)
