"""Each file, read by the tool that owns its format."""

from pathlib import Path

import kubernetes_validate
import pytest

from deploy.checks.harness import DEPLOY, compose, resources, run


def test_compose_is_valid_and_publishes_only_on_loopback():
    services = compose()["services"].values()
    ports = [port for service in services for port in service.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}


def test_compose_mounts_files_that_exist():
    volumes = [
        volume for service in compose()["services"].values() for volume in service["volumes"]
    ]
    sources = [Path(volume["source"]) for volume in volumes if volume["type"] == "bind"]
    assert sources
    assert [source for source in sources if not source.exists()] == []


@pytest.mark.parametrize(("manifest", "oldest"), [("sidecar", "1.29"), ("shared", "1.30")])
def test_manifests_match_the_oldest_and_newest_schemas(manifest, oldest):
    for version in oldest, kubernetes_validate.utils.latest_version():
        for resource in resources(manifest):
            assert version.startswith(kubernetes_validate.validate(resource, version, strict=True))


def test_prometheus_accepts_its_configuration_and_rules():
    assert "rules found" in run("promtool", "check", "config", DEPLOY / "prometheus/prometheus.yml")


def test_alerts_fire_on_trouble_and_not_before():
    assert "SUCCESS" in run("promtool", "test", "rules", DEPLOY / "checks/alerts_test.yml")
