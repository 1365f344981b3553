import json
import re
from pathlib import Path

import pytest

from leadrope.proxy import plugins
from leadrope.proxy.settings import Settings, SettingsError
from leadrope.proxy.settings.loading import load, misspelt_variables

CONFIG = 'mode = "shadow"\nexempt-tools = ["café"]\n'


@pytest.fixture
def file(tmp_path):
    def write(data, name="leadrope.toml"):
        (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
        return tmp_path / name

    return write


def test_a_flag_beats_a_variable_which_beats_the_file(file, monkeypatch):
    monkeypatch.setenv("LEADROPE_PORT", "2")
    monkeypatch.setenv("LEADROPE_MAX_BODY_MB", "2")
    settings = load(file("port = 1\nmax_body_mb = 1\nstate_max_mb = 1"), port="3", host=None)
    assert (settings.port, settings.max_body_mb, settings.state_max_mb) == (3, 2, 1)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_config_file_works_however_it_was_saved(file, encoding, line_end):
    settings = load(file(CONFIG.replace("\n", line_end).encode(encoding)))
    assert (settings.mode, settings.exempt_tools) == ("shadow", ("café",))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("upstrem = 1", "unknown setting 'upstrem'; the nearest is 'upstream'"),
        ("mode = shadow", "not valid TOML.*line 1"),
        ("port =\u00a01", "no-break space"),
        (CONFIG.encode("cp1252"), "not UTF-8"),
        ("holdout = 20", "leadrope.toml: holdout: should be less than or equal to 1"),
        ("retention_days = inf", "retention_days: should be a finite number"),
        ('upstream = "http://me:secret@host:port"', "upstream: must be an http://[^@]*$"),
        ("[mcp_servers.docs]\nargs = []", "mcp_servers.docs: needs either a command or a url"),
        ('[upstreams]\n"a/b" = "http://127.0.0.1:1"', "upstreams.a/b: a name takes up to 64"),
        ('[upstreams]\nb = "api.example"', "upstreams.b: must be an http://"),
        ('supervisor_key = "k"\nupstreams.b = "http://127.0.0.1:1"', "needs supervisor_url"),
        ('supervisor_url = "http://127.0.0.1:1"', "supervisor_model must name a model"),
    ],
)
def test_a_bad_config_file_names_its_cause(file, data, cause):
    with pytest.raises(SettingsError, match=cause):
        load(file(data))


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("mode", "shadow\r", "shadow"),
        ("recall", "off", False),
        ("port", "", 8484),
        ("port", "tcp://10.0.0.1:8484", 8484),
        ("exempt_tools", "read file , grep*,", ("read file", "grep*")),
        ("exempt_tools", '["a,b"]', ("a,b",)),
    ],
)
def test_variables_are_read_as_people_write_them(monkeypatch, name, text, value):
    monkeypatch.setenv(f"LEADROPE_{name.upper()}", text)
    assert getattr(load(), name) == value


def test_a_variable_holds_a_table_as_json(monkeypatch):
    monkeypatch.setenv("LEADROPE_MARKERS", '["Result:", {"start": "<r>", "end": "</r>"}]')
    assert [(m.start, m.end) for m in load().markers] == [("Result:", ""), ("<r>", "</r>")]
    monkeypatch.setenv("LEADROPE_MARKERS", "Result:")
    with pytest.raises(SettingsError, match=r"LEADROPE_MARKERS: .*JSON"):
        load()


def test_only_variables_that_look_like_a_setting_are_warned_of(monkeypatch):
    for name in ("PROT", "RUN", "SERVICE_HOST", "SERVICE_PORT", "PORT_8484_TCP"):
        monkeypatch.setenv(f"LEADROPE_{name}", "1")
    assert misspelt_variables() == ["LEADROPE_PROT is not a setting; did you mean LEADROPE_PORT?"]


def test_the_manual_gives_every_setting_with_its_default():
    manual = (Path(__file__).parents[3] / "docs" / "settings.md").read_text()
    documented = dict(re.findall(r"^\| `([a-z_]+)` \| `?(.+?)`? \|", manual, re.M))
    defaults = Settings(state="~/.local/state/leadrope").model_dump(mode="json")
    assert documented == {
        name: "none" if value in (None, [], {}) else json.dumps(value).strip('"').removesuffix(".0")
        for name, value in defaults.items()
    }


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("1 / 0", "did not load: ZeroDivisionError"),
        ("policies = []", "defines neither"),
        ("POLICIES = 'review'", "POLICIES must be a list of functions"),
    ],
)
def test_a_bad_plugin_names_its_cause(file, source, cause):
    with pytest.raises(SettingsError, match=cause):
        plugins.load([str(file(source, "bad.py"))])
