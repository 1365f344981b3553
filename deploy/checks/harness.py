"""Reading the deployment files, and running what they describe as plain processes."""

import asyncio
import json
import socket
import subprocess
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from shutil import which

import aiohttp
import yaml

DEPLOY = Path(__file__).parents[1]
SECRET = "a-secret-for-these-checks"


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def compose():
    command = which("docker-compose"), "-f", DEPLOY / "compose.yaml", "config", "--format", "json"
    return json.loads(run(*command, env={"LEADROPE_ADMIN_TOKEN": SECRET}))


def resources(manifest):
    return list(yaml.safe_load_all((DEPLOY / "kubernetes" / f"{manifest}.yaml").read_text()))


def container(manifest, name):
    """A container of a manifest, with a secret in each place where the kubelet would put one."""
    pods = [r["spec"]["template"]["spec"] for r in resources(manifest) if "template" in r["spec"]]
    containers = [c for pod in pods for c in pod.get("initContainers", []) + pod["containers"]]
    (found,) = [c for c in containers if c["name"] == name]
    text = json.dumps(found)
    for variable in found["env"]:
        text = text.replace(f"$({variable['name']})", variable.get("value", SECRET))
    found = json.loads(text)
    return found | {"env": {v["name"]: v.get("value", SECRET) for v in found["env"]}}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@asynccontextmanager
async def running(*command, **options):
    process = await asyncio.create_subprocess_exec(*command, **options)
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()


async def fetch(url, **params):
    async with aiohttp.request("GET", url, params=params) as response:
        return response.status, await response.text()


async def until_status(url, status=200):
    async with asyncio.timeout(30):
        while True:
            with suppress(aiohttp.ClientConnectionError):
                if (await fetch(url))[0] == status:
                    return
            await asyncio.sleep(0.05)
