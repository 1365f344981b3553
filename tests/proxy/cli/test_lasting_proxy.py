"""The proxy that `wrap` leaves running, as a background session finds it."""

import asyncio
import json
import os
import shutil
import signal
import socket
import stat
import sys
from pathlib import Path

import aiohttp
import psutil
import pytest
from aiohttp import web
from yarl import URL

import leadrope.proxy as proxy_package
from leadrope.proxy.settings import Settings
from leadrope.proxy.wrap.home import Home
from tests.proxy.cli.conftest import LEADROPE, PATIENCE
from tests.proxy.cli.test_run import BODY
from tests.support.model import Say

pytestmark = pytest.mark.usefixtures("stopping")
PRINT = "sh", "-c", "echo $OPENAI_BASE_URL"


@pytest.fixture
def home(state):
    return Home(Settings(state=state))


@pytest.fixture
def session(leadrope, model, state):
    """Wrap a command that ends at once, and return the base URL that it was given."""

    async def begin(*flags, **variables):
        variables = {"OPENAI_BASE_URL": f"{model.url}/v1"} | variables
        done = await leadrope("wrap", "--state", state, *flags, *PRINT, **variables)
        assert done.code == 0, done.err
        begin.said = done.err
        return done.out.strip()

    return begin


@pytest.fixture
def claude(tmp_path):
    """A stand-in that prints the name of its settings file."""
    (program := tmp_path / "claude").write_text('#!/bin/sh\necho "$2"')
    program.chmod(0o755)
    return program


async def ask(base):
    async with aiohttp.request("POST", f"{base}/chat/completions", data=BODY) as reply:
        await reply.read()
        return reply.status


async def until(condition):
    async with asyncio.timeout(PATIENCE):
        while not condition():
            await asyncio.sleep(0.05)


def proxies(tmp_path):
    """The pids of a test's lasting proxies, with those that are still starting."""
    return [
        process.pid
        for process in psutil.process_iter(["cmdline", "environ"])
        if "lasting-proxy" in (process.info["cmdline"] or ())
        and (process.info["environ"] or {}).get("HOME") == str(tmp_path)
    ]


def is_shortened(request):
    return len(request.body) < len(BODY) / 5


async def test_sessions_keep_their_upstreams_and_settings_also_after_a_stop(
    session, leadrope, model, new_model, state
):
    other = await new_model()
    first = await session()
    assert f"stays at {URL(first).origin()} until you run `leadrope stop`" in session.said
    second = await session("--mode", "shadow", OPENAI_BASE_URL=f"{other.url}/llm")
    assert "leadrope stop" not in session.said
    assert URL(first).origin() == URL(second).origin()
    assert [await ask(first), await ask(second)] == [200, 200]

    assert "Stopped" in (await leadrope("stop", "--state", state)).out
    assert "No proxy" in (await leadrope("stop", "--state", state)).out
    with pytest.raises(aiohttp.ClientConnectorError):
        await ask(first)
    await session("--exempt-tools=*")
    assert [await ask(first), await ask(second)] == [200, 200]
    assert [is_shortened(each) for each in model.requests] == [True, True]
    assert [(r.path, r.body) for r in other.requests] == [("/llm/chat/completions", BODY)] * 2


async def test_other_commands_find_it(session, leadrope, model, state):
    await session()
    radio = f"{LEADROPE} radio create plan a b && {LEADROPE} radio send plan Hello --as a"
    done = await leadrope("wrap", "--state", state, "--radio", "--run", "r", "sh", "-c", radio)
    assert done.code == 0, done.err
    assert "#token" not in done.err
    assert "Hello" in (await leadrope("radio", "read", "plan", "--run", "r", "--state", state)).out
    base = await session("--run", "later")
    await ask(base)
    found = await leadrope("dashboard", "--state", state)
    assert found.out == f"{URL(base).origin()}/_leadrope/\n"
    report = await leadrope("report", "later", "--state", state, "--json")
    assert report.json["totals"]["calls"] == 1


async def test_its_metrics_count_every_session(session):
    bases = await session(), await session("--mode", "shadow")
    assert [await ask(base) for base in bases] == [200, 200]
    async with aiohttp.request("GET", URL(bases[0]).with_path("/metrics")) as reply:
        assert 'leadrope_requests_total{dialect="chat",status="2xx"} 2.0' in await reply.text()


async def test_each_session_uses_its_own_http_proxy(session, model, new_model):
    other = await new_model()
    far = {"OPENAI_BASE_URL": "http://gateway.invalid/v1"}
    first = await session(http_proxy=model.url, **far)
    second = await session(http_proxy=other.url, **far)
    assert [await ask(second), await ask(first), await ask(second)] == [200] * 3
    assert [sum(bool(r.body) for r in each.requests) for each in (model, other)] == [1, 2]


async def test_after_a_restart_a_session_does_not_take_the_http_proxy_of_another(
    session, leadrope, model, new_model, state
):
    far, other = {"OPENAI_BASE_URL": "http://gateway.invalid/v1"}, await new_model()
    base = await session(all_proxy=model.url, **far)
    await leadrope("stop", "--state", state)
    await session(http_proxy=other.url, **far)
    assert await ask(base) == 200
    assert [sum(bool(r.body) for r in each.requests) for each in (model, other)] == [1, 0]


async def test_a_copy_of_the_users_settings_goes_with_a_session_that_cannot_detach(
    leadrope, model, state, claude, tmp_path
):
    own = {"env": {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_AUTH_TOKEN": "hunter2"}}
    (file := tmp_path / "gateway.json").write_text(json.dumps(own))
    done = await leadrope("wrap", "--state", state, claude, "--settings", file, "-p", "Hello")
    copy = Path(done.out.strip())
    assert (copy.name, copy.exists()) == ("settings.json", False)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has files in memory")
async def test_the_users_settings_are_never_stored_and_outlast_the_proxy(
    session, leadrope, model, state, claude, tmp_path
):
    own = {"env": {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_AUTH_TOKEN": "hunter2"}}
    (file := tmp_path / "gateway.json").write_text(json.dumps(own))
    given = Path((await leadrope("wrap", "--state", state, claude, "--settings", file)).out.strip())
    supervised = json.loads(given.read_text())["env"]
    assert supervised["ANTHROPIC_AUTH_TOKEN"] == "hunter2"
    assert await ask(supervised["ANTHROPIC_BASE_URL"]) == 200
    assert is_shortened(model.requests[0])
    stored = (path for path in tmp_path.rglob("*") if path.is_file() and not path.is_symlink())
    assert [path for path in stored if b"hunter2" in path.read_bytes()] == [file]

    await leadrope("stop", "--state", state)
    assert json.loads(given.read_text()) == own
    await session()
    assert json.loads(given.read_text())["env"] == supervised

    # Its new key must not go to the host that it named before.
    await leadrope("stop", "--state", state)
    own["env"] = {"ANTHROPIC_BASE_URL": "http://other.invalid", "ANTHROPIC_AUTH_TOKEN": "other"}
    file.write_text(json.dumps(own))
    await session()
    assert json.loads(given.read_text()) == own


@pytest.mark.parametrize(
    "script",
    [
        "echo $$ $OPENAI_BASE_URL; exec env -i sleep 100",
        "sleep 100 >/dev/null 2>&1 & echo $! $OPENAI_BASE_URL",
    ],
    ids=["under wrap", "left behind"],
)
async def test_a_stopped_proxy_holds_its_port_while_a_command_may_call_it(
    script, spawn, session, leadrope, model, home, state, tmp_path
):
    wrap = await spawn("wrap", "--state", state, "sh", "-c", script, OPENAI_BASE_URL=model.url)
    pid, base = (await wrap.stdout.readline()).decode().split()
    place = URL(base).host, URL(base).port
    try:
        for _ in range(2):
            assert "may still send a key there" in (await leadrope("stop", "--state", state)).out
            with pytest.raises(OSError, match="in use"):
                socket.create_server(place)
            with pytest.raises(aiohttp.ClientConnectionError):
                await ask(base)
            await session()
            assert await ask(base) == 200
            async with asyncio.timeout(PATIENCE):
                while not await home.ask("users"):  # A running `wrap` has yet to find it.
                    await asyncio.sleep(0.1)
            # That `wrap` may have started one too, which would take over after the next stop.
            await until(lambda: len(proxies(tmp_path)) == 1)
        await leadrope("stop", "--state", state)
    finally:
        os.kill(int(pid), signal.SIGKILL)
    await until(lambda: not home.is_occupied())
    socket.create_server(place).close()


async def test_a_stopped_proxy_holds_its_port_for_what_may_be_a_background_session(
    leadrope, model, home, state, claude, tmp_path
):
    done = await leadrope("wrap", "--state", state, claude, ANTHROPIC_BASE_URL=model.url)
    variables = {"HOME": str(tmp_path)}
    spare = await asyncio.create_subprocess_exec(
        "claude bg-spare", "100", executable=shutil.which("sleep"), env=variables
    )
    try:
        assert f"({spare.pid})" in (await leadrope("stop", "--state", state)).out
        assert json.loads(Path(done.out.strip()).read_text()) == {}
    finally:
        spare.kill()
        await spare.wait()
    await until(lambda: not home.is_occupied())


async def test_a_key_from_a_file_that_wrap_cannot_see_does_not_go_to_the_provider(
    session, aiohttp_raw_server
):
    tunnels = []

    async def refuse(request):
        tunnels.append(request.host)
        return web.Response(status=403)

    outward = await aiohttp_raw_server(refuse)
    base = await session(OPENAI_BASE_URL="", https_proxy=str(outward.make_url("")))

    async def reply(method, path, key):
        headers = {"Authorization": f"Bearer {key}"}
        async with aiohttp.request(method, base + path, data=BODY, headers=headers) as answer:
            return await answer.text()

    for method, path in ("POST", "/chat/completions"), ("GET", "/models"):
        assert "Export OPENAI_BASE_URL" in await reply(method, path, "sk-of-a-gateway")
    assert tunnels == []
    await reply("GET", "/models", "sk-proj-made-up")
    assert [host.partition(":")[0] for host in tunnels] == ["api.openai.com"]


async def test_files_last_are_private_and_hold_no_secret(leadrope, model, home, state, claude):
    secrets = {
        "ANTHROPIC_BASE_URL": model.url.replace("//", "//me:hunter2@"),
        "https_proxy": "http://me:hunter2@127.0.0.1:1",
        "LEADROPE_SUPERVISOR_URL": model.url,
        "LEADROPE_SUPERVISOR_MODEL": "m",
    }
    for name in ("ANTHROPIC_API_KEY", "LEADROPE_SUPERVISOR_KEY", "LEADROPE_ADMIN_TOKEN"):
        secrets[name] = "hunter2"
    done = await leadrope("wrap", "--state", state, claude, **secrets)
    base = json.loads(Path(done.out.strip()).read_text())["env"]["ANTHROPIC_BASE_URL"]
    assert await ask(base) == 200
    assert model.requests[0].headers["Authorization"] == "Basic bWU6aHVudGVyMg=="
    for path in (home.folder, *home.folder.rglob("*")):
        assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600)
        is_stored = path.is_file() and not path.is_symlink()
        assert not is_stored or b"hunter2" not in path.read_bytes()


async def test_no_session_can_be_added_through_the_port(session, model):
    url = URL(await session()).with_path(f"/wrap/{'0' * 32}")
    body = {"values": {"upstreams": {"a": model.url}}, "environment": {}, "folder": "/"}
    for method in ("PUT", "POST"):
        async with aiohttp.request(method, url, json=body) as reply:
            assert reply.status == 400
    assert await ask(f"{url}/to/a") == 400
    assert model.requests == []


async def test_commands_that_start_at_once_share_one_proxy(session, tmp_path):
    bases = await asyncio.gather(session(), session(), session())
    assert len({URL(base).origin() for base in bases}) == 1
    assert [await ask(base) for base in bases] == [200] * 3
    # One that is still starting would take over after the clean-up, and stay for ever.
    await until(lambda: len(proxies(tmp_path)) == 1)


async def test_a_killed_proxy_is_replaced_by_the_next_wrap_or_by_one_that_runs(
    session, spawn, finish, home, state
):
    base = await session()
    os.kill((await home.status()).pid, signal.SIGKILL)
    await until(lambda: not home.is_occupied())
    waiting = await spawn("wrap", "--state", state, "sh", "-c", "echo; sleep 100")
    await waiting.stdout.readline()
    assert await ask(base) == 200

    os.kill((await home.status()).pid, signal.SIGKILL)
    async with asyncio.timeout(PATIENCE):
        while not (status := await home.status()) or status.phase != "serving":
            await asyncio.sleep(0.1)
    assert await ask(base) == 200
    os.killpg(waiting.pid, signal.SIGTERM)
    assert "stopped or replaced meanwhile" in (await finish(waiting)).err


async def test_a_stranger_on_its_port_is_sent_nothing(session, leadrope, state, claude, model):
    old = URL(await session())
    done = await leadrope("wrap", "--state", state, claude, ANTHROPIC_BASE_URL=model.url)
    await leadrope("stop", "--state", state)
    with socket.create_server((old.host, old.port)) as stranger:
        base = await session()
        assert await ask(base) == 200
        assert f"another program has taken {old.origin()}" in session.said
        settings = json.loads(Path(done.out.strip()).read_text())
        assert await ask(settings["env"]["ANTHROPIC_BASE_URL"]) == 200
        stranger.setblocking(False)
        with pytest.raises(BlockingIOError):
            stranger.accept()


async def test_a_new_version_takes_over_without_breaking_a_reply(session, model, home, tmp_path):
    newer = tmp_path / "newer/leadrope"
    for name in ("proxy", "policies"):
        shutil.copytree(Path(proxy_package.__file__).parents[1] / name, newer / name)
    (newer / "__init__.py").touch()
    base, old, may_end = await session(), await home.status(), asyncio.Event()

    async def slowly(*_):
        await may_end.wait()
        return Say("Done.")

    model.will(slowly)
    asking = asyncio.create_task(ask(base))
    await until(lambda: model.requests)
    upgrading = asyncio.create_task(session(PYTHONPATH=str(newer.parent)))
    await asyncio.wait([upgrading], timeout=5)
    may_end.set()
    assert URL(await upgrading).origin() == URL(base).origin()
    assert [await asking, await ask(base)] == [200, 200]
    assert (await home.status()).build != old.build


async def test_without_its_folder_the_proxy_ends_and_a_command_still_runs(session, home, model):
    port = URL(await session()).port
    shutil.rmtree(home.folder)
    home.folder.write_text("in the way")
    await session()
    assert "this one ends with the command" in session.said

    def is_closed():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port))

    await until(is_closed)


async def test_a_setting_that_a_session_cannot_have_is_named(session, leadrope, state):
    await session()
    await session("--retention-days", 1)
    assert "keeps the retention_days that it was started with" in session.said
    await session("--no-keep-text")
    assert "this one ends with the command: it was started with keep_text" in session.said
    done = await leadrope("wrap", "--state", state, "--plugins", "absent.py", sys.executable)
    assert "plugin absent.py did not load" in done.cause
