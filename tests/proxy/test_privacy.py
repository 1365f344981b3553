"""Prompt text goes to its sender and to the operator, and the store holds no secret in clear."""

import json
import stat

import pytest

from leadrope.policies.secrets import MASK, found_in, masked
from tests.support.agent import Agent, page
from tests.support.clients import Responses, recalling
from tests.support.model import Say, calling

OURS, THEIRS = ({"Authorization": f"Bearer {key}"} for key in ("own-key-of-the-caller", "another"))
SECRETS = [
    "own-key-of-the-caller",
    "correct horse",
    "tr0ub4dor",
    "x9Fq2LmP8sZ1vB7nK4wD",
    "pa55word",
]
DOTENV = (
    "OPENAI={}\nDB_PASSWORD='{}'\nexport SMTP={}\n# was {}\nurl: postgres://app:{}@db/shop\n"
).format(*SECRETS)


def on_disk(tmp_path):
    return b"".join(file.read_bytes() for file in (tmp_path / "state").iterdir())


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("     3\tSTRIPE=sk_live_abc", "sk_live_abc"),
        ('{"api_key": "open sesame", "n": 1}', "open sesame"),
        (r'{"out": "A_B=1\nMY_PASS=swordfish\nC=2"}', "swordfish"),
        ("db_password: swordfish", "swordfish"),
        ("curl -H 'Authorization: Bearer swordfish' x", "swordfish"),
        ("redis://:sword@fish@cache:6379", "fish"),
        ("use ghp_16C7e42F292c6912E7710c838347Ae178B4a", "16C7e42F"),
        ("-----BEGIN RSA PRIVATE KEY-----\nabc\ndef\n-----END RSA PRIVATE KEY-----", "def"),
        ("  12→smtp.pw = zqabcde7fghijk", "zqabcde7fghijk"),
        ("- name: DB_PASSWORD\n  value: zqabcde7fghijk", "zqabcde7fghijk"),
        ("<password>zqabcde7fghijk</password>", "zqabcde7fghijk"),
        ("os.environ['API_KEY'] = 'zqabcde7fghijk'", "zqabcde7fghijk"),
        ("git clone https://zqabcde7fghijk@example.com/a", "zqabcde7fghijk"),
        ("İstanbul ß token=swordfish", "swordfish"),
    ],
)
def test_a_secret_is_masked_however_it_is_written(text, secret):
    assert secret not in masked(text)
    assert MASK in masked(text)


@pytest.mark.parametrize(
    "text",
    [
        "The key point: the author passed 3 tokens.",
        '{"key_findings": "Revenue rose by a tenth in the third quarter.", "author": "Ann Lee"}',
        "tests/test_orders.py::test_partial_refund_is_rounded_down_to_2_places PASSED",
        "commit 3f786850e387550fdab836ed7e6dc881de23001b, if a == b",
    ],
)
def test_ordinary_text_is_left_readable(text):
    assert (masked(text), found_in(text)) == (text, frozenset())


def test_a_known_secret_is_masked_where_a_quotation_has_cut_it():
    key = "0a1b2c3d4e5f60718293a4b5c6d7e8f9"
    assert masked(f"curl -H …{key[-20:]} -> {key[:12]}…", [key]) == f"curl -H …{MASK} -> {MASK}…"


async def test_nothing_that_names_a_record_is_stored_in_clear(proxy, tmp_path):
    agent = Agent(proxy, headers=OURS)
    await agent.ask(
        Say(calls=[("login", {"password": "correct horse"}, "call_9fK2x7QmLp3ZbN5vC8")])
    )
    agent.observe(page())
    await agent.ask()
    await proxy.stop()
    assert not [word for word in (b"ZbN5vC8", b"correct horse") if word in on_disk(tmp_path)]


async def test_erasing_reaches_text_that_is_kept_only_in_memory(start, monkeypatch):
    monkeypatch.setattr("leadrope.proxy.store.cached._TRUSTED", 0)
    proxy, threads = await start(keep_text=False, radio=True), "/_leadrope/runs/r/threads"
    await proxy.post(threads, {"name": "t", "participants": ["a"]}, OURS)
    assert (await proxy.get(threads, OURS)).json["threads"]
    await proxy.server.services.store.backend.erase()
    assert not (await proxy.get(threads, OURS)).json["threads"]


@pytest.mark.parametrize("settings", [{}, {"scope": "shared"}, {"mode": "shadow"}])
async def test_no_planted_secret_reaches_the_disk(start, tmp_path, settings):
    proxy = await start(radio=True, **settings)
    agent = Agent(
        proxy, f"Log in with password={SECRETS[2]}.", headers=OURS | {"X-Leadrope-Run": "r"}
    )
    await agent.step("bash", DOTENV, command="cat .env")
    await agent.step("fetch", page().replace("Revenue", f"<pre>{DOTENV}</pre>"), url=SECRETS[4])
    await agent.ask(Say(f"The database takes {SECRETS[1]} and mail {SECRETS[2]}, so I logged in."))
    stored = Responses(proxy)
    stored.headers, stored.history = OURS, [stored.message("user", DOTENV)]
    await stored.ask()
    await proxy.stop()
    assert b"Log in with" in on_disk(tmp_path)
    assert not [secret for secret in SECRETS if secret.encode() in on_disk(tmp_path)]


@pytest.mark.parametrize("mode", ["active", "shadow"])
async def test_without_keep_text_no_word_is_readable_and_all_else_works(start, tmp_path, mode):
    proxy = await start(keep_text=False, mode=mode)
    who = OURS | {"X-Leadrope-Run": "r"}
    agent = Agent(proxy, "Find the zebra revenue.", system="You are the zebra keeper.", headers=who)
    await agent.step("fetch", page("zebra"), url="zebra")
    script = [recalling(query="secret")] * (mode == "active")
    await agent.ask(*script, calling("bash", command="make zebra"))
    before = proxy.model.last["messages"]
    await proxy.restart()
    for _ in range(3):
        agent.observe("Error: no rule to make zebra")
        await agent.ask(calling("bash", command="make zebra"))
    agent.observe("ok")
    await agent.ask(Say("The zebra revenue was 48,200 EUR, as the page says."))
    await Agent(
        proxy, "Check: The zebra revenue was 48,2", headers=who | {"X-Leadrope-Agent": "b"}
    ).ask()
    sent = proxy.model.requests[-2].json["messages"]
    assert sent[: len(before)] == before
    assert ("[leadrope] " in json.dumps(sent)) == (mode == "active")
    totals = (await proxy.get("/_leadrope/runs/r", OURS)).json["totals"]
    assert (totals["calls"], totals["handoffs"]) == (7, 1)
    assert totals["saved" if mode == "active" else "would_save"] > 0
    await proxy.stop()
    assert b"zebra" not in on_disk(tmp_path)


@pytest.mark.parametrize("scope", ["credential", "shared"])
async def test_text_goes_only_to_its_sender_and_to_the_folders_token(start, tmp_path, scope):
    proxy = await start(scope=scope, radio=True)
    await Agent(proxy, "Find the quince.", headers=OURS | {"X-Leadrope-Run": "r"}).ask()
    thread, message = {"name": "t", "participants": ["a"]}, {"sender": "a", "content": "A quince."}
    await proxy.post("/_leadrope/runs/r/threads", thread, OURS)
    await proxy.post("/_leadrope/runs/r/threads/t/messages", message, OURS)
    file = tmp_path / "state" / "admin-token"
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    admin = {"Authorization": f"Bearer {file.read_text().strip()}"}
    paths = [
        "runs/r",
        "runs/r/threads",
        "api/overview",
        "api/runs",
        "api/runs?q=quince",
        "api/report",
    ]

    async def reads(headers):
        return [
            p
            for p in paths
            if b"the quince" in (b := (await proxy.get(f"/_leadrope/{p}", headers)).body)
            or b"A quince" in b
        ]

    assert await reads({}) == await reads(THEIRS) == []
    assert await reads(OURS) == paths[:2]
    assert {"runs/r", "api/runs"} <= set(await reads(admin))
    assert (await proxy.get("/_leadrope/api/report", {})).json["totals"]["calls"] == 1


async def test_joining_a_shared_run_shows_only_ones_own_calls(start):
    proxy = await start(scope="shared")
    for key, task in ((OURS, "Find the quince."), (THEIRS, "Find the plum.")):
        await Agent(proxy, task, headers=key | {"X-Leadrope-Run": "r"}).ask()
    shown = (await proxy.get("/_leadrope/runs/r", THEIRS)).body
    assert (b"plum" in shown, b"quince" in shown) == (True, False)


async def test_a_caller_with_no_key_gets_figures_and_no_text(proxy):
    await Agent(proxy, "Find the quince.", headers={"X-Leadrope-Run": "r"}).ask()
    run = (await proxy.get("/_leadrope/runs/r", {})).json
    assert (run["totals"]["calls"], run["task"]) == (1, "")


class TestRenewal:
    async def recalled(self, proxy, call_id, headers=OURS):
        agent = Agent(proxy, headers=headers)
        await agent.step("fetch", page(), url="a")
        await agent.ask(recalling(query="secret"), Say(calls=[("bash", {}, call_id)]))
        agent.observe("ok")
        return agent, agent.reply.headers["X-Leadrope-Run"]

    async def goes_on(self, agent, run, headers):
        agent.headers = headers
        is_same_run = (await agent.ask()).headers["X-Leadrope-Run"] == run
        assert (b"kumquat" in agent.proxy.model.requests[-1].body) == is_same_run
        return is_same_run

    async def test_a_new_token_that_returns_a_random_id_keeps_the_conversation(self, proxy):
        agent, run = await self.recalled(proxy, "call_9fK2x7QmLp3Z")
        await proxy.restart()
        assert await self.goes_on(agent, run, THEIRS)
        for _ in range(4):
            agent.messages.append({"role": "user", "content": "And?"})
            assert await self.goes_on(agent, run, THEIRS)
        assert (await proxy.get(f"/_leadrope/runs/{run}", THEIRS)).json["totals"]["calls"] == 7

    @pytest.mark.parametrize("call_id", ["call_1", "functions.bash:12", "call_1798276679123"])
    async def test_a_history_that_anyone_could_write_is_not_enough(self, proxy, call_id):
        assert not await self.goes_on(*await self.recalled(proxy, call_id), THEIRS)

    async def test_a_gateways_key_keeps_callers_apart(self, proxy):
        agent, run = await self.recalled(proxy, "call_9fK2x7QmLp3Z", OURS | {"x-gw": "sk-payroll"})
        assert not await self.goes_on(agent, run, OURS | {"x-gw": "sk-support"})

    async def test_a_runs_name_is_not_enough(self, proxy):
        await self.recalled(proxy, "call_9fK2x7QmLp3Z", OURS | {"X-Leadrope-Run": "r"})
        await Agent(proxy, headers=THEIRS | {"X-Leadrope-Run": "r"}).ask()
        assert (await proxy.get("/_leadrope/runs/r", THEIRS)).json["totals"]["calls"] == 1


async def test_a_password_that_one_agent_read_is_masked_in_the_task_of_another(proxy, tmp_path):
    run = {"X-Leadrope-Run": "deploy"}
    planner = Agent(proxy, headers=run)
    await planner.step("bash", "DB_PASSWORD=tr0ub4dor\n", command="cat .env")
    await planner.ask(Say("Connect with tr0ub4dor first."))
    await Agent(proxy, "Do this: Connect with tr0ub4dor first.", headers=run).ask(Say("Done."))
    await proxy.stop()
    assert b"Do this: Connect with" in on_disk(tmp_path)
    assert b"tr0ub4dor" not in on_disk(tmp_path)
