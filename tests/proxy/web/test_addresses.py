"""An address in a reply leads back to the upstream that gave it, and to no other."""

import pytest
from aiohttp import web
from yarl import URL

from tests.support.clients import Chat

KEY = {"x-api-key": "for-own-only"}


@pytest.fixture
async def own(new_model):
    return await new_model()


async def relayed(proxy, own, headers, path="/to/own/v1/files", **asked):
    own.will(web.Response(headers=headers))
    return (await proxy.post(path, {}, asked)).headers


@pytest.mark.parametrize("route", ["/v1/chat/completions", "/v1/embeddings"])
@pytest.mark.parametrize("prefix", ["/to/own", "/run/r%201/to/own/agent/a"])
@pytest.mark.parametrize("form", ["/v1/new", "{url}/v1/new", "//{host}/v1/new", "../../../v1/new"])
async def test_a_redirect_stays_with_its_upstream(start, model, own, route, prefix, form):
    proxy = await start(upstreams={"own": own.url})
    address = form.format(url=own.url, host=own.url.removeprefix("http://"))
    own.will(web.Response(status=307, headers={"Location": f"{address}?page=%7e2"}))
    assert (await proxy.post(prefix + route, Chat(proxy).body, KEY)).status == 200
    assert [URL(seen.path).path for seen in own.requests] == [route, "/v1/new"]
    assert own.requests[1].headers["x-api-key"] == KEY["x-api-key"]
    assert model.requests == []


async def test_any_header_that_holds_an_address_keeps_the_prefix(start, own):
    proxy = await start(upstreams={"own": own.url})
    given = {
        "Operation-Location": f"{own.url}/jobs/1",
        "X-Next": f"{own.url}/jobs/2?a=%2F",
        "X-Poll-Url": "/jobs/3",
        "Link": f'<{own.url}/jobs?page=2>; rel="next", <https://example.com/>; rel="help"',
    }
    headers, back = await relayed(proxy, own, given), f"{proxy.url}/to/own"
    assert [headers[name] for name in given] == [
        f"{back}/jobs/1",
        f"{back}/jobs/2?a=%2F",
        "/to/own/jobs/3",
        f'<{back}/jobs?page=2>; rel="next", <https://example.com/>; rel="help"',
    ]


async def test_what_is_no_address_of_the_upstream_is_left_alone(start, own):
    proxy = await start(upstreams={"own": own.url})
    given = {
        "X-Served-Location": "eastus",
        "X-Amz-Id-2": "/k3Jx+9=",
        "Location": "https://files.example.com/a?signature=%2f",
        "X-Broken-Url": "http://[",
        "Content-Location": "urn:file:1",
    }
    headers = await relayed(proxy, own, given)
    assert {name: headers[name] for name in given} == given


@pytest.mark.parametrize("host", ["{url}", "https://generativelanguage.googleapis.com"])
async def test_an_upload_stays_with_its_upstream(start, model, own, host):
    proxy = await start(upstreams={"own": own.url})
    address = host.format(url=own.url) + "/upload/v1beta/files?upload_id=1"
    headers = await relayed(proxy, own, {"X-Goog-Upload-URL": address})
    await proxy.post(URL(headers["X-Goog-Upload-URL"]).path_qs, b"notes", KEY)  # as the SDKs do
    assert (own.requests[-1].path, model.requests) == ("/upload/v1beta/files?upload_id=1", [])


@pytest.mark.parametrize(
    ("base", "given", "shown"),
    [
        ("/v1", "/v1/new", "/to/own/v1/new"),
        ("/to/other/v1", "/to/other/v1/new", "/to/own/v1/new"),
        ("/v1?key=secret", "/v1/new?key=secret&a=1", "/to/own/v1/new?a=1"),
        ("/tenant/v1", "/login", "{url}/login"),
    ],
)
async def test_an_address_is_fitted_to_the_base(start, own, base, given, shown):
    proxy = await start(upstreams={"own": own.url + base})
    headers = await relayed(proxy, own, {"Location": given})
    assert headers["Location"] == shown.format(url=own.url)


async def test_a_path_never_turns_into_another_host(proxy, model):
    headers = await relayed(proxy, model, {"Location": f"{model.url}//example.com/a"}, "/v1/files")
    assert URL(headers["Location"]).origin() == URL(proxy.url)


async def test_an_address_stays_secure_behind_a_load_balancer(start, own):
    proxy = await start(upstreams={"own": own.url})
    asked = {"X-Forwarded-Proto": "https", "Host": "proxy.test"}
    headers = await relayed(proxy, own, {"X-Next": f"{own.url}/a"}, **asked)
    assert headers["X-Next"] == "https://proxy.test/to/own/a"
