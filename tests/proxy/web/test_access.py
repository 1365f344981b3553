"""Who may read prompt text. Other addresses are only a setting here: no socket leaves loopback."""

from unittest.mock import Mock

import pytest
from aiohttp.test_utils import make_mocked_request

from leadrope.proxy.settings import Settings
from leadrope.proxy.support.errors import Refusal
from leadrope.proxy.values import SHARED_SCOPE
from leadrope.proxy.web.access import Access

check_page, check_figures, check_caller = (
    Access.check_page,
    Access.check_figures,
    Access.check_caller,
)
FILES = ["/_leadrope/", "/_leadrope/app.js"]
DATA = [
    f"/_leadrope/api/{name}"
    for name in ("report", "overview", "runs", "run?run=r", "diff?key=diff:x")
]
NO_FOLDER = "valkey://127.0.0.1:1"  # never opened
TOKEN = {"Authorization": "Bearer open-sesame"}


def verdict(check, *scope, headers=None, peer="127.0.0.1", **settings):
    transport = Mock(get_extra_info={"peername": (peer, 50_000)}.get)
    headers = {"Host": "localhost:8484"} | (headers or {})
    request = make_mocked_request("GET", "/", headers, transport=transport)
    try:
        check(Access(Settings(state=NO_FOLDER, **settings)), request, *scope)
    except Refusal as refusal:
        return refusal.code
    return "allowed"


async def statuses(proxy, paths, headers=None):
    return {(await proxy.get(path, headers)).status for path in paths}


async def test_loopback_needs_no_login(proxy):
    assert await statuses(proxy, [*FILES, DATA[0]], {"Origin": proxy.url}) == {200}


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "example.com"},
        {"Host": "example.com", "Origin": "http://example.com"},
        {"Origin": "https://example.com"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
async def test_a_foreign_host_or_origin_is_refused_on_every_route(proxy, headers):
    assert await statuses(proxy, [*FILES, *DATA, "/_leadrope/runs/r"], headers) == {403}


async def test_another_site_may_link_to_the_page_but_not_to_data(proxy):
    linked = {"Sec-Fetch-Site": "cross-site"}
    assert await statuses(proxy, FILES, linked) == {200}
    assert await statuses(proxy, [*DATA, "/_leadrope/runs/r/mentions?agent=a"], linked) == {403}


async def test_with_a_token_the_files_load_and_the_data_needs_it(start):
    proxy = await start(admin_token="open-sesame")
    assert await statuses(proxy, FILES) == {200}
    assert await statuses(proxy, DATA) == {401}
    assert await statuses(proxy, DATA[:1], TOKEN) == {200}
    assert await statuses(proxy, DATA, TOKEN | {"Origin": "https://example.com"}) == {403}


@pytest.mark.parametrize("host", ["localhost", "LocalHost:1", "127.0.0.2:8484", "[::1]:8484"])
def test_every_name_of_loopback_will_do(host):
    assert verdict(check_figures, headers={"Host": host}) == "allowed"


@pytest.mark.parametrize("host", ["localhost.example.com", "127.0.0.1.example.com", "[", ""])
def test_a_name_that_only_resembles_loopback_is_foreign(host):
    assert verdict(check_figures, headers={"Host": host}) == "foreign_host"


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.7", "leadrope.example"])
@pytest.mark.parametrize("check", [check_page, check_figures])
def test_any_other_address_is_closed_until_a_token_is_set(check, host):
    for unset in (None, ""):
        assert verdict(check, host=host, admin_token=unset, headers=TOKEN) == "dashboard_closed"
    named = TOKEN | {"Host": "leadrope.example", "Origin": "https://leadrope.example"}
    assert verdict(check, host=host, admin_token="open-sesame", headers=named) == "allowed"


@pytest.mark.parametrize(
    ("token", "given", "allowed"),
    [
        ("sesame", "bearer sesame", True),
        ("sesame\n", "Bearer sesame", True),
        ("sésame", "Bearer sésame", True),
        ("sesame", "Bearer sesam", False),
        ("sesame", "Basic sesame", False),
        ("sesame?", "Bearer sesame\udcff", False),
        (" ", "Bearer ", False),
    ],
)
def test_only_the_token_itself_is_accepted(token, given, allowed):
    request = Mock(headers={"Authorization": given})
    if allowed:
        Access(Settings(admin_token=token)).check_admin(request)
    else:
        with pytest.raises(Refusal, match="admin token"):
            Access(Settings(admin_token=token)).check_admin(request)


def test_off_loopback_only_a_credential_or_the_token_opens_a_run():
    remote = {"host": "0.0.0.0", "peer": "192.0.2.9"}
    guarded = remote | {"admin_token": "open-sesame"}
    assert verdict(check_caller, "a-credential", **remote) == "allowed"
    assert verdict(check_caller, SHARED_SCOPE, **remote) == "dashboard_closed"
    assert verdict(check_caller, SHARED_SCOPE, **guarded) == "admin_token_required"
    assert verdict(check_caller, SHARED_SCOPE, headers=TOKEN, **guarded) == "allowed"


def test_a_sidecars_own_agent_reads_its_runs_without_the_token():
    assert verdict(check_caller, SHARED_SCOPE, host="0.0.0.0") == "allowed"
    foreign = {"Host": "example.com"}
    assert verdict(check_caller, SHARED_SCOPE, host="0.0.0.0", headers=foreign) != "allowed"
