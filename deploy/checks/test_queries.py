"""A real Prometheus scrapes the real proxy, and every query that we ship finds data."""

import asyncio
import json
import math
import re
import time

import yaml

from deploy.checks.harness import DEPLOY, fetch, free_port, running, until_status
from deploy.checks.traffic import ask


def dashboard_queries():
    panels = json.loads((DEPLOY / "grafana/dashboards/leadrope.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    return [re.sub(r"\$__(rate_interval|range)", "1m", query) for query in queries]


def alert_queries():
    """Without their thresholds, which a healthy proxy does not cross."""
    groups = yaml.safe_load((DEPLOY / "prometheus/alerts.yml").read_text())["groups"]
    rules = [rule for group in groups for rule in group["rules"]]
    return [re.fullmatch(r"(?s)(.*)(?:>|==) [\d.]+\s*", rule["expr"])[1] for rule in rules]


def configuration(proxy):
    config = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
    config["global"]["scrape_interval"] = "500ms"
    config["rule_files"] = [str(DEPLOY / "prometheus" / name) for name in config["rule_files"]]
    (job,) = config["scrape_configs"]
    job["static_configs"] = [{"targets": [proxy.url.removeprefix("http://")]}]
    return yaml.safe_dump(config)


async def has_data(prometheus, query):
    status, text = await fetch(f"{prometheus}/api/v1/query", query=query)
    assert status == 200, f"{query}: {text}"
    values = [float(series["value"][1]) for series in json.loads(text)["data"]["result"]]
    return bool(values) and all(map(math.isfinite, values))


async def test_every_query_returns_data(image, upstream, tmp_path):
    address = f"127.0.0.1:{free_port()}"
    prometheus = f"http://{address}"
    flags = (
        "--config.file=config.yml",
        "--storage.tsdb.path=data",
        f"--web.listen-address={address}",
    )
    saving = "sum(leadrope_tokens_avoided_total) > 0"
    empty = [*dashboard_queries(), *alert_queries(), saving]
    async with image.started(upstream) as proxy:
        (tmp_path / "config.yml").write_text(configuration(proxy))
        async with running("prometheus", *flags, "--log.level=warn", cwd=tmp_path):
            await until_status(f"{prometheus}/-/ready")
            deadline = time.monotonic() + 30
            while empty and time.monotonic() < deadline:
                await ask(proxy)
                await asyncio.sleep(0.5)
                empty = [query for query in empty if not await has_data(prometheus, query)]
            assert empty == []
            assert not await has_data(prometheus, "sum(leadrope_no_such_series)")
