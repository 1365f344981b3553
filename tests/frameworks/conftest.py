"""Switch off every framework's telemetry before it is imported."""

import os

import pytest

os.environ.update(
    HF_HUB_DISABLE_TELEMETRY="1",
    HF_HUB_OFFLINE="1",
    LANGCHAIN_TRACING_V2="false",
    LANGSMITH_TRACING="false",
    OPENAI_AGENTS_DISABLE_TRACING="1",
    OTEL_SDK_DISABLED="true",
    PYDANTIC_AI_NO_BANNER="1",
)


@pytest.fixture
def runs(caplog):
    """The runs in the proxy's log so far. Frameworks do not show the reply's headers."""
    caplog.set_level("INFO", "leadrope")
    return lambda: {record.fields["run"] for record in caplog.records if record.msg == "request"}
