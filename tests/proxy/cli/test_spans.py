"""`leadrope serve` sends its spans to an OTLP receiver, and names their traces in its log."""

import asyncio
import json
import logging
import sys

import pytest
from aiohttp import web
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from tests.support.agent import Agent, page
from tests.support.model import Say

TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
HEADERS = {
    "Authorization": "Bearer sk-hunter2",
    "Traceparent": f"00-{TRACE}-{PARENT}-01",
    "X-Leadrope-Run": "r",
    "X-Leadrope-Team": "search",
    "X-Leadrope-Agent": "reader",
}
HELLO = {"model": "gpt-5", "max_tokens": 9, "messages": [{"role": "user", "content": "Hi"}]}


class Collector:
    def __init__(self):
        self.bodies, self.asked, self.answers = [], asyncio.Event(), asyncio.Event()
        self.answers.set()

    async def receive(self, request):
        assert request.content_type == "application/x-protobuf"
        self.bodies.append(await request.read())
        self.asked.set()
        await self.answers.wait()
        return web.Response(content_type="application/x-protobuf")

    @property
    def resources(self):
        exports = map(ExportTraceServiceRequest.FromString, self.bodies)
        return [resource for export in exports for resource in export.resource_spans]

    @property
    def spans(self):
        return [span for r in self.resources for scope in r.scope_spans for span in scope.spans]


def attributes(holder):
    return {a.key: getattr(a.value, a.value.WhichOneof("value")) for a in holder.attributes}


@pytest.fixture
async def collector(aiohttp_server):
    collector, app = Collector(), web.Application()
    app.router.add_post("/v1/traces", collector.receive)
    server = await aiohttp_server(app)
    collector.variables = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{server.port}"}
    yield collector
    collector.answers.set()


@pytest.fixture
async def traced(start, collector, monkeypatch):
    async def launch(**variables):
        for name, value in (collector.variables | variables).items():
            monkeypatch.setenv(name, value)
        return await start()

    return launch


async def test_each_call_is_a_span_in_the_callers_trace_and_a_line_in_the_log(
    serve, model, collector, finish
):
    def with_id(request, body):
        reply = model.render(Say("The quince.", cached_tokens=40), request.path, body)
        reply.headers["X-Request-Id"] = "req_7"
        return reply

    proxy = await serve("--log-format", "json", **collector.variables)
    agent = Agent(proxy, "Find the quince.", headers=HEADERS)
    await agent.step("fetch", page("quince"), url="quince")
    await agent.ask(with_id)
    await agent.ask(web.Response(status=429, text="slow down, sk-hunter2"))
    proxy.process.terminate()
    logged = (await finish(proxy.process)).err

    _, shortened, refused = collector.spans
    assert (shortened.trace_id.hex(), shortened.parent_span_id.hex()) == (TRACE, PARENT)
    assert (shortened.name, shortened.kind) == ("chat gpt-5", Span.SPAN_KIND_CLIENT)
    assert shortened.start_time_unix_nano < shortened.end_time_unix_nano
    assert attributes(collector.resources[0].resource)["service.name"] == "leadrope"
    found = attributes(shortened)
    assert found.pop("leadrope.tokens_saved") > 0 < found.pop("leadrope.dollars_saved")
    cost = pytest.approx((60 * 1.25 + 40 * 0.125 + 10 * 10) / 1e6)
    assert found == {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": "gpt-5",
        "gen_ai.agent.name": "reader",
        "gen_ai.response.id": "chatcmpl-2",
        "gen_ai.response.model": "gpt-5",
        "gen_ai.usage.input_tokens": 100,
        "gen_ai.usage.cache_read.input_tokens": 40,
        "gen_ai.usage.output_tokens": 10,
        "server.address": "127.0.0.1",
        "server.port": int(model.url.rpartition(":")[2]),
        "leadrope.run": "r",
        "leadrope.team": "search",
        "leadrope.mode": "active",
        "leadrope.actions": "correct_observation",
        "leadrope.cost": cost,
    }
    assert refused.status.code == Status.STATUS_CODE_ERROR
    assert attributes(refused)["error.type"] == "429"
    assert not any(word in b"".join(collector.bodies) for word in (b"quince", b"hunter2"))

    line = [line for line in map(json.loads, logged.splitlines()) if "status" in line][1]
    names = "trace_id", "request_id", "team", "agent", "cost"
    assert [line[name] for name in names] == [TRACE, "req_7", "search", "reader", cost]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("path", "name", "provider"),
    [
        ("/v1/messages", "chat gpt-5", "anthropic"),
        ("/api/chat", "chat gpt-5", "ollama"),
        ("/v1beta/models/gemini:generateContent", "generate_content gemini", "gcp.gemini"),
    ],
)
async def test_a_call_with_a_broken_parent_starts_a_trace(
    traced, collector, path, name, provider, stream
):
    body = HELLO | {"stream": stream}
    if provider == "gcp.gemini":
        body = {"contents": [{"role": "user", "parts": [{"text": "Hi"}]}]}
        path = path.replace(":g", ":streamG") if stream else path
    proxy = await traced()
    await proxy.post(path, body, {"traceparent": "00-nonsense"})
    await proxy.stop()
    (span,) = collector.spans
    assert (span.name, span.parent_span_id) == (name, b"")
    assert attributes(span)["gen_ai.provider.name"] == provider
    assert attributes(span)["gen_ai.usage.output_tokens"] == 10


@pytest.mark.parametrize(
    ("variables", "flags"),
    [({"OTEL_SDK_DISABLED": "true"}, "01"), ({"OTEL_TRACES_EXPORTER": "none"}, "01"), ({}, "00")],
)
async def test_nothing_is_sent_when_it_is_off_or_unsampled(traced, collector, variables, flags):
    proxy = await traced(**variables)
    parent = {"traceparent": f"00-{TRACE}-{PARENT}-{flags}"}
    assert (await proxy.post("/v1/chat/completions", HELLO, parent)).status == 200
    await proxy.stop()
    assert not collector.bodies


async def test_a_collector_that_never_answers_holds_up_no_request_and_no_exit(
    serve, collector, finish
):
    collector.answers.clear()
    patient = {"OTEL_BSP_SCHEDULE_DELAY": "1", "OTEL_EXPORTER_OTLP_TIMEOUT": "100000"}
    proxy = await serve(**collector.variables, **patient)
    for _ in range(5):
        assert (await proxy.post("/v1/chat/completions", HELLO)).status == 200
        await asyncio.wait_for(collector.asked.wait(), 30)
    proxy.process.terminate()
    assert (await finish(proxy.process)).code == 0
    assert len(collector.bodies) == 1


async def test_without_an_endpoint_the_library_is_not_loaded(serve, finish):
    proxy = await serve(PYTHONPROFILEIMPORTTIME="1", OTEL_SERVICE_NAME="x")
    imports = asyncio.create_task(finish(proxy.process))
    await proxy.post("/v1/chat/completions", HELLO, HEADERS)
    proxy.process.terminate()
    assert "features.spans" in (await imports).err
    assert "opentelemetry" not in (await imports).err


async def test_the_demo_and_a_replay_send_nothing(leadrope, collector):
    for command in (["demo"], ["replay", "examples/replay"]):
        assert (await leadrope(*command, **collector.variables)).code == 0
    assert not collector.bodies


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({}, "needs the otel extra"),
        ({"OTEL_EXPORTER_OTLP_PROTOCOL": "http/json"}, "must be http/protobuf or grpc"),
    ],
)
async def test_what_cannot_work_is_named_and_the_proxy_still_serves(
    traced, monkeypatch, caplog, variables, cause
):
    monkeypatch.setitem(sys.modules, "opentelemetry.exporter.otlp.proto.http.trace_exporter", None)
    with caplog.at_level(logging.WARNING):
        proxy = await traced(**variables)
    assert cause in caplog.text
    assert (await proxy.post("/v1/chat/completions", HELLO)).status == 200
