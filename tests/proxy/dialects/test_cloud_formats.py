"""Bedrock's binary frames, and what the clouds' paths say."""

import json
import random
from base64 import b64decode, b64encode

import pytest

from leadrope.proxy.dialects import CONVERSE, INVOKE, dialect_of, looks_like_a_model_call
from tests.support.clouds import VERTEX, frame, unframed


def streams():
    start = {"type": "message_start", "message": {"usage": {}}}
    chunk = frame("chunk", {"bytes": b64encode(json.dumps(start).encode()).decode(), "p": "abc"})
    return [(INVOKE, chunk), (CONVERSE, frame("messageStart", {"role": "assistant", "p": "abc"}))]


@pytest.mark.parametrize(("dialect", "start"), streams(), ids=["bedrock", "converse"])
def test_frames_keep_their_bytes_however_they_arrive(dialect, start):
    failure = frame("throttlingException", {"message": "Slow down."}, "exception")
    data = start + frame("novelty", {"a": "é" * 500}) + start[:-1] + b"?" + failure
    rng = random.Random(1)
    for _ in range(50):
        stream, cuts = dialect.stream(()), sorted(rng.sample(range(len(data)), 12))
        pieces = [data[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
        assert b"".join(map(stream.feed, pieces)) + stream.ending() == data
        assert (stream.begun, dialect.error_in(stream.error)) == (True, 429)


@pytest.mark.parametrize(("dialect", "start"), streams(), ids=["bedrock", "converse"])
def test_a_stream_that_stops_early_is_cut_short_and_another_format_is_not_held(dialect, start):
    stream = dialect.stream(())
    assert stream.feed(start + start[:20]) == start
    assert stream.close() == start[:20] and stream.cut_short
    assert dialect.stream(()).feed(text := b"data: {}\n\ndata: {}\n\n") == text
    assert unframed(stream.framing.keep_alive) == [("keepAlive", {})]


def test_cited_text_is_the_same_turn_streamed_or_not():
    stream, source = CONVERSE.stream(()), {"title": "Report"}
    for delta in ({"text": "It is "}, {"citation": source}, {"text": "48,200."}):
        stream.feed(frame("contentBlockDelta", {"contentBlockIndex": 0, "delta": delta}))
    cited = {"citationsContent": {"content": [{"text": "It is 48,200."}], "citations": [source]}}
    [streamed] = CONVERSE.reply_items(stream.reply())
    assert CONVERSE.read(streamed) == CONVERSE.read({"role": "assistant", "content": [cited]})


def test_a_rewritten_chunk_holds_its_event_in_base64():
    [(name, payload)] = unframed(INVOKE.stream(()).encode({"type": "ping"}))
    assert (name, json.loads(b64decode(payload["bytes"]))) == ("chunk", {"type": "ping"})


@pytest.mark.parametrize(
    ("path", "name", "model"),
    [
        (
            "/model/us.anthropic.claude-opus-5-5%3A0/invoke",
            "bedrock",
            "us.anthropic.claude-opus-5-5:0",
        ),
        ("/bedrock/model/team-4.5/invoke-with-response-stream", "bedrock", "team-4.5"),
        (
            "/model/arn:aws:bedrock:::profile%2Fa1/converse-stream",
            "converse",
            "arn:aws:bedrock:::profile/a1",
        ),
        ("/model/amazon.nova-pro-v1:0/converse", "converse", "amazon.nova-pro-v1:0"),
        (
            f"{VERTEX}/claude-opus-4-1%4020250805:streamRawPredict",
            "vertex",
            "claude-opus-4-1@20250805",
        ),
    ],
)
def test_a_path_names_its_dialect_and_its_model(path, name, model):
    assert (dialect_of(path).name, dialect_of(path).model(path, {})) == (name, model)
    assert looks_like_a_model_call(path)


@pytest.mark.parametrize(
    "path",
    [
        "/v1/completions",
        "/api/generate",
        "/v2/chat",
        "/v1beta/interactions",
        "/v1/messages/batches",
        "/v1/realtime",
        "/model/meta.llama3-70b-instruct-v1:0/invoke-with-response-stream",
        "/v1/projects/p/locations/l/publishers/mistralai/models/mistral-large:rawPredict",
        "/ws/google.ai.generativelanguage.v1beta.GenerativeService.BidiGenerateContent",
    ],
)
def test_a_route_that_generates_unsupervised_is_recognised(path):
    assert looks_like_a_model_call(path)


@pytest.mark.parametrize(
    "path",
    [
        "/v1/models",
        "/v1/embeddings",
        "/v1/responses/resp_1",
        "/v1/messages/count_tokens",
        "/model/amazon.titan-embed-text-v2:0/invoke",
        f"{VERTEX}/count-tokens:rawPredict",
    ],
)
def test_other_routes_are_not_taken_for_model_calls(path):
    assert not looks_like_a_model_call(path)
