"""Whose requests are signed with Leadrope's own AWS credentials, and for whom."""

import asyncio
import json
import sys

import pytest
from multidict import CIMultiDict
from yarl import URL

from leadrope.proxy.routing import open_routes
from leadrope.proxy.settings import Settings, SettingsError
from leadrope.proxy.support.aws_signing import Signer
from tests.clouds.sigv4 import PROXY_LOGIN
from tests.support.clouds import BEDROCK_ID

CONVERSE = f"/model/{BEDROCK_ID}/converse"
BODY = {"messages": [{"role": "user", "content": [{"text": "Hi."}]}]}
SCOPE = "AKIDOFTHECLIENT/20270102/eu-west-1/bedrock/aws4_request"
SIGNED = {"Authorization": f"AWS4-HMAC-SHA256 Credential={SCOPE}, SignedHeaders=host, Signature=0"}
RUNTIME = "https://bedrock-runtime.us-east-1.amazonaws.com"


@pytest.mark.parametrize("mode", ["active", "off"])
async def test_a_request_is_signed_supervised_or_not(proxy, bedrock, mode):
    headers = SIGNED | {"X-Leadrope-Mode": mode, "X-Amz-Content-SHA256": "stale"}
    assert (await proxy.post(f"/to/bedrock{CONVERSE}?b=1&a=%20", BODY, headers)).status == 200
    assert "/eu-west-1/bedrock/" in bedrock.requests[0].headers["Authorization"]


async def test_another_route_is_signed_up_to_the_limit_on_bodies(start, bedrock):
    proxy = await start(upstream=bedrock.url, aws_signing=True, max_body_mb=1)
    path, body = "/model/amazon.titan/invoke", BODY | {"anthropic_version": "", "a": "a" * 900_000}
    assert (await proxy.post(path, body, SIGNED)).status == 200
    assert (await proxy.post(path, body | {"b": body["a"]}, SIGNED)).status == 413


async def test_a_call_with_no_key_is_signed_for_the_proxys_region(proxy, bedrock, monkeypatch):
    assert "NoRegion" in (await proxy.post(f"/to/bedrock{CONVERSE}", BODY)).json["message"]
    monkeypatch.setenv("AWS_DEFAULT_REGION", "ap-south-1")
    await proxy.restart()
    assert (await proxy.post(f"/to/bedrock{CONVERSE}", BODY)).status == 200
    assert "/ap-south-1/bedrock/" in bedrock.requests[0].headers["Authorization"]


async def test_no_other_upstream_sees_a_signature_or_a_token(proxy, model):
    assert (await proxy.post(CONVERSE, BODY, SIGNED | {"X-Amz-Security-Token": "t"})).status == 400
    await proxy.post(CONVERSE, BODY)
    [seen] = model.requests
    assert not {"authorization", "x-amz-security-token"} & set(map(str.lower, seen.headers))


async def test_a_web_page_cannot_spend_the_credentials(proxy, bedrock):
    reply = await proxy.post(f"/to/bedrock{CONVERSE}", BODY, {"Origin": "https://example.com"})
    assert (reply.status, bedrock.requests) == (403, [])


@pytest.mark.parametrize(
    ("default", "named", "signed"),
    [
        (RUNTIME, {"openai": "https://api.openai.com"}, [""]),
        ("http://127.0.0.1:11434", {"aws": RUNTIME}, ["aws"]),
        ("https://vpce-1.bedrock-runtime.us-gov-west-1.vpce.amazonaws.com", {}, [""]),
        ("https://api.openai.com", {"bedrock-eu": "https://gateway.test"}, ["bedrock-eu"]),
        ("https://api.openai.com", {"near": f"{RUNTIME}.example.com"}, []),
        ("https://bedrock-runtime.s3.amazonaws.com", {}, []),
    ],
)
async def test_only_bedrock_is_given_the_signer(default, named, signed):
    async with open_routes(Settings(upstream=default, upstreams=named, aws_signing=True)) as routes:
        upstreams = {"": routes.default, **routes.named}
        assert [name for name, upstream in upstreams.items() if upstream.signer] == signed


@pytest.mark.parametrize(
    ("host", "scope"),
    [
        (RUNTIME, "us-east-1/bedrock"),
        ("https://bedrock-mantle.us-west-2.api.aws", "us-west-2/bedrock-mantle"),
    ],
)
async def test_the_host_decides_the_region_and_the_service(host, scope):
    async with Signer(1_000) as signer:
        headers, _ = await signer.signed("POST", URL(host), CIMultiDict(SIGNED), b"{}")
    assert f"/{scope}/aws4_request" in headers["Authorization"]


async def test_signing_is_refused_off_loopback_and_without_botocore(start, monkeypatch):
    with pytest.raises(SettingsError, match="aws_signing is refused on"):
        await start(aws_signing=True, host="0.0.0.0")
    monkeypatch.setitem(sys.modules, "botocore.session", None)
    with pytest.raises(SettingsError, match=r"leadrope\[aws\]"):
        await start(aws_signing=True)


@pytest.fixture
def no_login(monkeypatch):
    for name in PROXY_LOGIN:
        monkeypatch.delenv(name)


async def test_missing_credentials_are_named(no_login, proxy):
    reply = await proxy.post(f"/to/bedrock{CONVERSE}", BODY, SIGNED)
    assert (reply.status, "NoCredentials" in reply.json["message"]) == (403, True)


async def test_slow_credentials_hold_up_no_other_caller(
    no_login, start, bedrock, tmp_path, monkeypatch
):
    login = dict(
        zip(("AccessKeyId", "SecretAccessKey", "SessionToken"), PROXY_LOGIN.values(), strict=True)
    )
    go, config = tmp_path / "login.json", tmp_path / "config"
    waiting = f"for _ in $(seq 300); do cat {go} && break; sleep 0.1; done"
    config.write_text(f"[default]\ncredential_process = sh -c '{waiting}'\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(config))
    proxy = await start(upstream=bedrock.url, aws_signing=True)
    signed = asyncio.create_task(proxy.post(CONVERSE, BODY, SIGNED))
    other = await proxy.post(CONVERSE, BODY, {"Authorization": "Bearer bedrock-api-key"})
    assert (other.status, signed.done()) == (200, False)
    (draft := tmp_path / "draft").write_text(json.dumps(login | {"Version": 1}))
    draft.rename(go)
    assert (await signed).status == 200
