"""A prompt that outgrows Ollama's window is cut in silence, so the proxy says so."""

import pytest
from aiohttp import web

from leadrope.proxy.support import tokens, windows
from tests.support.agent import page
from tests.support.clients import Chat, Ollama, recalling
from tests.support.model import Model, Say

LONG = "one two three four " * 2_000
LOADED = [{"name": "scripted:latest", "context_length": 4_096}]


def verbose(client):
    client.history[0] = client.message("user", LONG)
    return client


@pytest.mark.parametrize("answer", ["cuts", "refuses"])
async def test_a_prompt_beyond_the_loaded_window_is_warned_of(client, proxy, caplog, answer):
    proxy.model.loaded = LOADED
    said = Say("Hi", input_tokens=4_096) if answer == "cuts" else web.Response(status=400)
    warning = (await verbose(client).ask(said)).headers["X-Leadrope-Warning"]
    assert "4096" in warning
    assert "OLLAMA_CONTEXT_LENGTH" in warning
    assert warning in caplog.messages
    assert proxy.metric("window_overflows_total") == 1
    assert proxy.metric("tokens_saved") <= 0


async def test_a_prompt_that_fits_once_shortened_is_not(client, proxy):
    proxy.model.loaded = LOADED
    await client.step("fetch", page() * 2, url="a")
    assert "X-Leadrope-Warning" not in (await client.ask()).headers
    assert proxy.metric("tokens_received_total") > 8_000


async def test_a_recalled_page_leaves_room_for_the_task(proxy):
    client = Ollama(proxy, options={"num_ctx": 2_048})
    await client.step("fetch", page(), url="a")
    await client.ask(recalling())
    assert tokens.exact(proxy.model.requests[-1].body.decode()) < 2_048


async def test_each_num_ctx_has_a_window_of_its_own_up_to_the_models_limit(proxy):
    async def warning(asked, loaded):
        proxy.model.loaded = [{"name": "scripted:latest", "context_length": loaded}]
        reply = await verbose(Ollama(proxy, options={"num_ctx": asked})).ask()
        return reply.headers.get("X-Leadrope-Warning", "")

    assert "num_ctx" in await warning(1_024, 1_024)
    assert not await warning(32_768, 32_768)
    assert "choose a model" in await warning(65_536, 4_096)


async def test_a_model_is_found_in_any_case(proxy):
    proxy.model.loaded = [{"name": "qwen3:8b-q4_K_M", "context_length": 4_096}]
    reply = await verbose(Ollama(proxy, model="QWEN3:8b-q4_k_m")).ask()
    assert "X-Leadrope-Warning" in reply.headers


async def test_the_warning_goes_by_ollamas_own_count(proxy, stream):
    proxy.model.loaded = LOADED
    client = Ollama(proxy, stream, tools=None)
    client.history[0]["content"] = "one two three four " * 350
    assert "X-Leadrope-Warning" not in (await client.ask(Say("So.", input_tokens=3_200))).headers
    client.say("five six " * 250)
    assert "X-Leadrope-Warning" in (await client.ask()).headers


@pytest.mark.parametrize(("first", "asked"), [(404, 1), (401, 1), (503, 3)])
async def test_a_server_that_is_not_ollama_is_asked_once(
    start, aiohttp_server, monkeypatch, first, asked
):
    monkeypatch.setattr(windows, "_TRUSTED", 0)
    monkeypatch.setattr(windows, "_RETRY", 0)
    probes = []

    class Probed(Model):
        async def _ps(self, request):
            probes.append(request.headers)
            return web.json_response({"error": "no"}, status=first)

    proxy = await start(upstream=str((await aiohttp_server(Probed().app())).make_url("")))
    proxy.session.headers["Authorization"] = "Bearer key"
    for _ in range(3):
        assert (await verbose(Chat(proxy)).ask()).status == 200
    assert ["Authorization" in headers for headers in probes] == [False] * asked
