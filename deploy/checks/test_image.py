"""What the Dockerfile installs, started as each deployment would start it."""

import asyncio
import select
import socket
import subprocess

from deploy.checks.harness import compose, container, fetch, free_port, running, until_status
from deploy.checks.traffic import LOG, ask, post

PROBES = "startupProbe", "readinessProbe", "livenessProbe"


async def test_it_shortens_with_no_download_and_writes_only_to_its_volume(image, upstream):
    before = image.files_outside_the_volume()
    with socket.create_server(("127.0.0.1", 0)) as egress:
        env = compose()["services"]["leadrope"]["environment"] | {
            "HTTPS_PROXY": f"http://127.0.0.1:{egress.getsockname()[1]}",
            "TMPDIR": str(image.root),
        }
        async with image.started(upstream, env) as proxy:
            await ask(proxy)
        assert select.select([egress], [], [], 0)[0] == []
    assert len(upstream.observations[0]) < len(LOG) / 2
    assert image.files_outside_the_volume() == before
    assert list(image.volume.rglob("state.db"))


async def test_the_health_check_tells_up_from_down(image, upstream):
    async with image.started(upstream) as proxy:
        assert subprocess.run(image.health_check, env=proxy.env).returncode == 0
    assert subprocess.run(image.health_check, env=proxy.env).returncode == 1


async def test_sigterm_fails_readiness_and_lets_a_stream_finish(image, upstream):
    async with image.started(upstream) as proxy, post(proxy, stream=True) as response:
        await response.content.readline()
        proxy.terminate()
        await until_status(f"{proxy.url}/readyz", 503)
        assert (await fetch(f"{proxy.url}/healthz"))[0] == 200
        upstream.may_finish.set()
        assert (await response.read()).endswith(b"data: [DONE]\n\n")
        assert await asyncio.wait_for(proxy.wait(), 30) == 0


async def test_the_sidecar_answers_its_probes(image, upstream):
    sidecar = container("sidecar", "leadrope")
    async with image.started(upstream, sidecar["env"]) as proxy:
        await assert_probes_pass(proxy, sidecar)


async def test_replicas_share_a_decision_and_stay_ready_without_valkey(image, upstream, tmp_path):
    replica, valkey, port = (
        container("shared", "leadrope"),
        container("shared", "valkey"),
        free_port(),
    )
    state = replica["env"]["LEADROPE_STATE"].replace("leadrope-valkey:6379", f"127.0.0.1:{port}")
    assert state.endswith(f"@127.0.0.1:{port}")
    env = replica["env"] | {"LEADROPE_STATE": state}
    command = *valkey["command"], *valkey["args"], "--bind", "127.0.0.1", "--port", str(port)
    async with image.started(upstream, env) as first, image.started(upstream, env) as second:
        await assert_probes_pass(first, replica)
        async with running(*command, cwd=tmp_path, stdout=subprocess.PIPE) as server:
            await asyncio.wait_for(server.stdout.readuntil(b"Ready to accept"), 30)
            decided, replayed = await ask(first), await ask(second)
        await ask(second)
        await assert_probes_pass(second, replica)
    assert decided["X-Leadrope-Actions"]
    assert not replayed.get("X-Leadrope-Actions")
    assert len(set(upstream.observations)) == 1


async def assert_probes_pass(proxy, spec):
    for probe in PROBES:
        assert (await fetch(proxy.url + spec[probe]["httpGet"]["path"]))[0] == 200, probe
