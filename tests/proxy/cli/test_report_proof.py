import asyncio
import re

from tests.support.agent import Agent
from tests.support.model import Say


async def test_a_report_ends_in_the_verdict_on_a_teams_holdout(leadrope, start, model, state):
    def by_arm(_, body):
        return Say("Done.", input_tokens=1_000 if "recall" in str(body["tools"]) else 2_000)

    model.default = by_arm
    proxy = await start(teams={"search": {"holdout": 0.5}})
    for n in range(20):
        for team in ("search", "ads"):
            headers = {"X-Leadrope-Run": f"{team}{n}", "X-Leadrope-Team": team}
            await Agent(proxy, headers=headers).ask()
    await proxy.server.settled()
    asked = "report", "--team", "search", "--since", "30d"
    text, stored, served, other, by = await asyncio.gather(
        leadrope(*asked, "--state", state),
        leadrope(*asked, "--proof", "--json", "--state", state),
        leadrope(*asked, "--proof", "--json", "--url", proxy.url),
        leadrope("report", "--team", "ads", "--proof", "--state", state),
        leadrope("report", "--by", "team", "--proof", "--state", state),
    )
    assert stored.json == served.json
    assert text.out.splitlines()[-1] == stored.json["sentence"]
    assert stored.json["sentence"].startswith("Leadrope saves 48.1% of the cost")
    assert re.search(r"Cost of a run +\$0.001\d +\$0.0026 +-48.1% +-48.1% to -48.1%", text.out)
    assert other.out.startswith("None of these runs was held out.")
    assert "without a RUN, --by or --csv" in by.cause
