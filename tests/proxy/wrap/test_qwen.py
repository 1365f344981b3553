import pytest

DASHSCOPE = "https://dashscope.aliyuncs.com"
FLAG = "--openai-base-url"


@pytest.fixture
def settings(write):
    def save(url=None, trust=False, **more):
        auth = {"selectedType": "openai", "baseUrl": url}
        security = {"auth": auth, "folderTrust": {"enabled": trust}}
        write(".qwen/settings.json", {"security": security, **more})

    return save


def test_a_flag_wins_over_a_variable_a_dotenv_file_and_the_settings(wrap, write, settings):
    settings("https://settings.test")
    assert wrap("qwen").command == ["qwen", FLAG, "<https://settings.test>"]
    write("project/.qwen/.env", "OPENAI_BASE_URL=https://file.test")
    assert wrap("qwen").command == ["qwen", FLAG, "<https://file.test>"]
    had = {"OPENAI_BASE_URL": "https://variable.test"}
    planned = wrap("qwen", **had)
    assert (planned.command, *planned.variables.values()) == (["qwen"], "<https://variable.test>")
    planned = wrap("qwen", "Hi", f"{FLAG}=https://flag.test", **had)
    assert planned.command == ["qwen", FLAG, "<https://flag.test>", "Hi"]


def test_it_still_finds_the_host_for_which_it_asks_for_caching(wrap, settings):
    settings(f"{DASHSCOPE}/compatible-mode/v1")
    assert "dashscope.aliyuncs.com" in wrap("qwen").plan.command.words[-1]


@pytest.mark.parametrize(
    ("saved", "variables", "reason"),
    [
        ({}, {}, "no base URL"),
        ({"url": DASHSCOPE, "trust": True}, {}, "trusts this folder"),
        ({"url": DASHSCOPE}, {"https_proxy": "http://p.test"}, "HTTP proxy"),
        (
            {"modelProviders": {"openai": [{"id": "m", "baseUrl": DASHSCOPE}]}},
            {"OPENAI_MODEL": "m", "OPENAI_BASE_URL": "https://a.test"},
            "modelProviders",
        ),
    ],
)
def test_what_cannot_be_followed_is_said(wrap, settings, saved, variables, reason):
    settings(**saved)
    assert reason in wrap("qwen", **variables).reason
