import asyncio
import json
import os
import re
import signal
import socket
from importlib.metadata import version
from pathlib import Path

import pytest
from aiohttp import web

from tests.proxy.cli.conftest import LEADROPE
from tests.support.agent import Agent, page


async def test_sigterm_fails_readiness_and_lets_a_stream_finish(serve, model, finish):
    release = asyncio.Event()

    async def slowly(request, _):
        reply = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await reply.prepare(request)
        await reply.write(b'data: {"choices":[{"index":0,"delta":{"content":"first"}}]}\n\n')
        await release.wait()
        await reply.write(b"data: [DONE]\n\n")
        return reply

    proxy = await serve()
    model.will(slowly)
    assert (await proxy.get("/readyz")).status == 200
    body = {"model": "m", "stream": True, "messages": [{"role": "user", "content": "Hi"}]}
    async with proxy.session.post(f"{proxy.url}/v1/chat/completions", json=body) as stream:
        assert b"first" in await stream.content.readline()
        proxy.process.terminate()
        async with asyncio.timeout(10):
            while (await proxy.get("/readyz")).status != 503:
                await asyncio.sleep(0.02)
        await asyncio.sleep(1.2)  # longer than the server's own grace at shutdown
        assert (await proxy.get("/healthz")).status == 200
        release.set()
        assert (await stream.read()).endswith(b"data: [DONE]\n\n")
    assert (await finish(proxy.process)).code == 0


async def test_first_sight_survives_kill_9_and_changed_settings(serve):
    agent = Agent(await serve())
    await agent.step("fetch", page(), url="a")
    (first,) = await agent.shown()
    agent.proxy.process.send_signal(signal.SIGKILL)
    await agent.proxy.process.wait()

    # Under these settings the page would stay whole, so only the record can repeat the cut.
    agent.proxy = await serve("--exempt-tools", "search,fetch")
    await agent.step("fetch", page("dock"), url="b")
    assert len(first) < 1_000
    assert await agent.shown() == [first, page("dock")]


@pytest.mark.parametrize("log_format", ["text", "json"])
async def test_log_lines_hold_no_prompt_text_and_no_credential(serve, model, finish, log_format):
    proxy = await serve("--log-format", log_format, LEADROPE_UPSTRAM="x")
    key = {"Authorization": "Bearer sk-hunter2"}
    agent = Agent(proxy, "Find the quince.", headers=key, model="m\n\x1b[2Jforged")
    await agent.step("fetch", page("quince"), url="quince")
    await agent.ask()
    await agent.ask(*(web.Response(status=401, text="bad key sk-hunter2") for _ in range(2)))
    await proxy.post("/v1/chat/completions?key=sk-hunter2", b'{"messages": "quince', key)
    # aiohttp quotes a header that it cannot parse.
    reader, writer = await asyncio.open_connection(*proxy.url.removeprefix("http://").split(":"))
    writer.write(b"GET / HTTP/1.1\r\nAuthorization Bearer sk-hunter2\r\n\r\n")
    await reader.read()
    writer.close()
    proxy.process.terminate()

    logged = (await finish(proxy.process)).err
    assert not re.search("quince|hunter2|\x1b", logged)
    assert "did you mean LEADROPE_UPSTREAM?" in logged
    if log_format == "json":
        lines = [line for line in map(json.loads, logged.splitlines()) if "status" in line]
        statuses = [line["status"] for line in lines]
    else:
        assert all(re.match(r"\d{4}-\S+Z (info|warning|error) ", x) for x in logged.splitlines())
        statuses = list(map(int, re.findall(r" status=(\d+)", logged)))
    assert statuses == [200, 200, 401, 200]


@pytest.mark.skipif(not Path("/proc/self/limits").exists(), reason="needs Linux")
async def test_serve_reads_its_config_variable_and_raises_the_open_file_limit(serve, tmp_path):
    import resource

    config = tmp_path / "leadrope.toml"
    config.write_text("radio = true")
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, hard))
    try:
        proxy = await serve(LEADROPE_CONFIG=str(config))
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    assert (await proxy.get("/_leadrope/runs/r/threads", {"x-api-key": "k"})).json == {
        "threads": []
    }
    limits = Path(f"/proc/{proxy.process.pid}/limits").read_text()
    assert int(re.search(r"Max open files +(\d+)", limits)[1]) > 256


async def test_a_bad_flag_gets_one_line(leadrope, model, state):
    async def cause(*flags):
        done = await leadrope("serve", "--upstream", model.url, "--state", state, *flags)
        assert done.code == 2
        return done.cause

    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        taken, misspelt, unknown, secret = await asyncio.gather(
            cause("--port", port),
            cause("--prot", port),
            cause("--port", port, "--mode", "shadw"),
            cause("--port", port, "--admin-token", "secret"),
        )
    assert f"cannot listen on 127.0.0.1:{port}" in taken
    assert "--port" in misspelt
    assert "--mode: should be 'active' or 'shadow'" in unknown
    assert "No such option" in secret


async def test_the_version_is_the_installed_one(leadrope):
    assert (await leadrope("--version")).out == f"leadrope {version('leadrope')}\n"


async def test_named_upstreams_come_from_flags_and_the_file(serve, model, new_model, tmp_path):
    one, two = await new_model(), await new_model()
    (config := tmp_path / "c.toml").write_text(f'[upstreams]\na = "{one.url}"\nb = "{one.url}"')
    proxy = await serve("--config", config, "--upstream", f"b={two.url}/v1?tenant=7")
    for prefix in ("", "/to/a", "/to/b"):
        await proxy.get(f"{prefix}/v1/models")
    assert [len(each.requests) for each in (model, one, two)] == [1, 1, 1]


async def test_of_two_unnamed_upstreams_the_last_counts_with_a_warning(
    serve, model, new_model, finish
):
    last = await new_model()
    proxy = await serve("--upstream", f"{last.url}?tenant=7")
    await proxy.get("/v1/models")
    proxy.process.terminate()
    assert "more than once without a name" in (await finish(proxy.process)).err
    assert (len(last.requests), model.requests) == (1, [])


async def test_the_address_that_logs_in_is_printed_only_to_a_terminal(serve, leadrope, state):
    proxy = await serve()
    token = Path(state, "admin-token").read_text().strip()
    piped = await leadrope("dashboard", "--state", state)
    assert piped.out == f"{proxy.url}/_leadrope/\n"
    screen, terminal = os.openpty()
    process = await asyncio.create_subprocess_exec(
        LEADROPE, "dashboard", "--state", state, stdout=terminal
    )
    assert await process.wait() == 0
    assert os.read(screen, 1_000).decode().strip() == f"{proxy.url}/_leadrope/#token={token}"
    proxy.process.terminate()
    assert token.encode() not in b"".join(await proxy.process.communicate())
    assert not Path(state, "address").exists()
