"""Send each model call to an OpenTelemetry collector, as a span in the caller's trace."""

from __future__ import annotations

import asyncio
import os
import threading
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

from yarl import URL

from ..seam import Factory, Feature, Services
from ..store.records import Exchange
from ..support.logs import log
from ..values import Outcome, Request

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.trace import Tracer

_PATIENCE = 3  # seconds that the last spans may take, at exit
_LONGEST = 200  # characters of a value, since clients and upstreams choose some
_EXPORTERS = {  # by protocol: the name of its module, and how to get that
    "http/protobuf": ("http", "the otel extra: pip install '.[otel]'"),
    "grpc": ("grpc", "the otel extra, and pip install opentelemetry-exporter-otlp-proto-grpc"),
}
_PROVIDER_BY_HOST = {
    "amazonaws.com": "aws.bedrock",
    "aiplatform.googleapis.com": "gcp.vertex_ai",
    "openai.azure.com": "azure.ai.openai",
}
_PROVIDER_BY_DIALECT = {
    "anthropic": "anthropic",
    "bedrock": "aws.bedrock",
    "converse": "aws.bedrock",
    "gemini": "gcp.gemini",
    "ollama": "ollama",
    "vertex": "gcp.vertex_ai",
}


@asynccontextmanager
async def start(services: Services) -> AsyncIterator[Factory | None]:
    if not (_is_wanted() and (provider := _open())):
        yield None
        return
    feature = Spans(provider.get_tracer("leadrope"))
    try:
        yield lambda _: feature
    finally:
        # The SDK would go on retrying a dead collector, and a daemon thread can be left behind.
        closing = threading.Thread(target=provider.shutdown, daemon=True)
        closing.start()
        await asyncio.to_thread(closing.join, _PATIENCE)


@dataclass
class Spans(Feature):
    tracer: Tracer

    async def finished(self, outcome: Outcome, exchange: Exchange | None) -> None:
        from opentelemetry.trace import SpanKind, StatusCode
        from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

        if not (exchange and (request := outcome.request)):
            return
        operation = "generate_content" if exchange.dialect == "gemini" else "chat"
        ended = min(time.time(), exchange.at + outcome.seconds)
        span = self.tracer.start_span(
            f"{operation} {request.prompt.asked_for}".strip()[:_LONGEST],
            TraceContextTextMapPropagator().extract(request.caller.headers),
            SpanKind.CLIENT,
            {"gen_ai.operation.name": operation},
            start_time=round((ended - outcome.seconds) * 1e9),
        )
        known = _of_request(request, exchange) | _of_reply(outcome, exchange) | _of_ours(exchange)
        span.set_attributes({key: value for key, value in known.items() if value not in (None, "")})
        if outcome.failed:
            span.set_attribute("error.type", str(outcome.status or "aborted"))
            span.set_status(StatusCode.ERROR)
        span.end(round(ended * 1e9))


def _is_wanted() -> bool:
    is_off = os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true"
    exporters = os.environ.get("OTEL_TRACES_EXPORTER") or "otlp"
    return bool(_variable("ENDPOINT")) and "otlp" in exporters.lower() and not is_off


def _variable(name: str) -> str | None:
    """The one for traces outranks the one for all signals."""
    return os.getenv(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or os.getenv(f"OTEL_EXPORTER_OTLP_{name}")


def _open() -> TracerProvider | None:
    """A cluster may set these variables for every program, so a fault here only gets a warning."""
    if (protocol := _variable("PROTOCOL") or "http/protobuf") not in _EXPORTERS:
        log.warning("no spans are sent: the OTLP protocol must be http/protobuf or grpc")
        return None
    module, remedy = _EXPORTERS[protocol]
    try:
        return _provider(
            import_module(f"opentelemetry.exporter.otlp.proto.{module}.trace_exporter")
        )
    except ImportError:
        log.warning("no spans are sent: an OTLP endpoint is set, and %s needs %s", protocol, remedy)
    except ValueError as error:
        log.warning("no spans are sent: an OTEL_ variable is invalid: %s", error)
    return None


def _provider(exporters: Any) -> TracerProvider:
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import SpanLimits, TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    resource = Resource.create()
    if str(resource.attributes["service.name"]).startswith("unknown_service"):
        resource = resource.merge(Resource({"service.name": "leadrope"}))
    limits = SpanLimits(max_attribute_length=_LONGEST)
    provider = TracerProvider(resource=resource, span_limits=limits, shutdown_on_exit=False)
    # It sends from a thread of its own, and drops spans when its queue is full.
    provider.add_span_processor(BatchSpanProcessor(exporters.OTLPSpanExporter()))
    return provider


def _of_request(request: Request, call: Exchange) -> dict[str, Any]:
    host = request.upstream.host
    by_host = (name for end, name in _PROVIDER_BY_HOST.items() if host.endswith(end))
    return {
        "gen_ai.provider.name": next(by_host, _PROVIDER_BY_DIALECT.get(call.dialect, "openai")),
        "gen_ai.request.model": request.prompt.asked_for,
        "gen_ai.agent.name": call.agent,
        "server.address": host,
        "server.port": URL(request.upstream.address).port,
    }


def _of_reply(outcome: Outcome, call: Exchange) -> dict[str, Any]:
    """A count that the provider did not report is left out."""
    if not (outcome.reply and outcome.reply.rounds and outcome.request):
        return {}
    reply, usage = outcome.reply.rounds[0].reply, call.usage
    reply_id = reply.get("id") or reply.get("responseId")
    counts = {
        "gen_ai.usage.input_tokens": usage.input,
        "gen_ai.usage.output_tokens": usage.output,
        "gen_ai.usage.cache_read.input_tokens": usage.cached or None,
        "gen_ai.usage.cache_write.input_tokens": usage.cache_write or None,
    }
    return {
        "gen_ai.response.id": reply_id if isinstance(reply_id, str) else None,
        "gen_ai.response.model": outcome.request.prompt.dialect.answered_by(reply),
    } | (counts if call.reported else {})


def _of_ours(call: Exchange) -> dict[str, Any]:
    """What Leadrope did. The reasons for it quote the prompt, and so stay out."""
    known = {
        "leadrope.run": call.run,
        "leadrope.team": call.team,
        "leadrope.mode": call.mode,
        "leadrope.cost": call.cost,
    }
    if call.mode != "active":
        return known | {"leadrope.would_save_tokens": call.would_save}
    return known | {
        "leadrope.actions": ",".join(dict.fromkeys(change.action for change in call.changes)),
        "leadrope.tokens_saved": call.saved,
        "leadrope.dollars_saved": call.dollars_saved,
    }
