"""The model under test, behind any OpenAI-compatible endpoint."""

import os
from dataclasses import dataclass, field

from langchain_openai import ChatOpenAI
from pydantic import SecretStr


@dataclass(frozen=True)
class Endpoint:
    base_url: str
    model: str
    api_key: str = field(default_factory=lambda: os.getenv("OPENAI_API_KEY") or "none", repr=False)

    def chat(self, **body: object) -> ChatOpenAI:
        """A LangChain client that adds these fields to each request."""
        return ChatOpenAI(
            base_url=self.base_url,
            model=self.model,
            api_key=SecretStr(self.api_key),
            temperature=0,
            # As arguments, LangChain would rename `max_tokens` to a field that Ollama ignores.
            extra_body=body,
            # A retry would be billed without being counted. Running the command again resumes.
            max_retries=0,
            timeout=1800,
        )
