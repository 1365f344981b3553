"""The proxy in front of a real Ollama, named by OLLAMA_TEST_URL and OLLAMA_TEST_MODEL."""

import os

import pytest


@pytest.fixture
def model_name():
    return os.environ.get("OLLAMA_TEST_MODEL", "smol")


@pytest.fixture
async def proxy(start):
    if not (url := os.environ.get("OLLAMA_TEST_URL")):
        pytest.skip("set OLLAMA_TEST_URL to the address of an Ollama")
    return await start(upstream=url)
