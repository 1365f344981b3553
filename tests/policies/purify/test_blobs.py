import base64
import json

import pytest

from leadrope.policies.history.messages import Call
from leadrope.policies.purify import Context, purify

BINARY = base64.b64encode(bytes(range(256)) * 9).decode()


@pytest.mark.parametrize(
    "holder", ["Before ![](data:image/png;base64,%s) after", "shot: %s", '{"image":"%s","n":1}']
)
def test_binary_data_is_cut_in_place(holder):
    context = Context(ref="r")
    clean = purify(holder % BINARY, context)
    assert clean.lossy
    assert clean.text == holder % context.cut(f"{len(BINARY)} characters of base64 cut")


@pytest.mark.parametrize(
    "text",
    ["ACGT" * 900, "0f9E" * 900, BINARY[:1500], base64.b64encode(b"a: 1?\n" * 900).decode()],
    ids=["DNA", "hex", "a token", "encoded text"],
)
def test_what_may_be_read_or_copied_stays(text):
    assert purify(text, Context()).text == text


@pytest.mark.parametrize("command", ["base64 -w0 logo.png", "cat logo.css"])
def test_data_that_was_asked_for_or_is_in_a_file_stays(command):
    assert purify(BINARY, Context(Call("bash", json.dumps({"command": command})))).text == BINARY
