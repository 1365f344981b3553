"""Anthropic's Messages as the clouds carry it, with the model in the path."""

import re
from base64 import b64decode, b64encode
from collections.abc import Collection
from urllib.parse import unquote

from msgspec import Raw

from ..support.errors import Unreadable
from . import aws_events, rawjson
from .anthropic import Anthropic, AnthropicStream
from .base import Dialect, Fields, Streaming
from .rawjson import Json
from .stream import Stream

_VERTEX_MODEL = re.compile(r"/publishers/anthropic/models/([^/]+):(?:rawP|streamRawP)redict/?$")
_BEDROCK_MODEL = re.compile(r"/model/(.+)/[\w-]+/?$")
_ANOTHER_VENDOR = re.compile(r"(?!.*anthropic).*[a-z]\.[a-z]")  # as in amazon.nova-pro-v1:0
_EXCEPTIONS = {400: "Validation", 403: "AccessDenied", 413: "Validation", 429: "Throttling"}


class Vertex(Anthropic):
    name = "vertex"
    previews = ("/publishers/anthropic/models/count-tokens:rawPredict",)

    def matches(self, path: str) -> bool:
        return bool(_VERTEX_MODEL.search(path)) and not path.endswith(self.previews)

    def model(self, path: str, request: Fields) -> str:
        named = _VERTEX_MODEL.search(path)
        if not named or named[1] == "count-tokens":
            return super().model(path, request)
        return unquote(named[1])


class OnBedrock(Dialect):
    """What Bedrock's two APIs share: their paths, their errors and the route that counts tokens."""

    previews = ("/count-tokens",)

    def matches(self, path: str) -> bool:
        return path.endswith(self.suffixes) and bool(_BEDROCK_MODEL.search(path))

    def model(self, path: str, request: Fields) -> str:
        return unquote(named[1]) if (named := _BEDROCK_MODEL.search(path)) else ""

    def streaming(self, path: str, query: str, request: Fields, kind: str) -> Streaming | None:
        asked = kind != "application/json" and path.endswith("-stream")
        return self.stream if asked or kind == aws_events.CONTENT_TYPE else None

    def error(self, status: int, code: str, message: str) -> Json:
        kind = _EXCEPTIONS.get(status, "ServiceUnavailable")
        return {"__type": f"{kind}Exception", "message": message}


class Invoke(OnBedrock, Anthropic):
    """Every vendor's models share this route, each with a body of its own. Claude's are read."""

    name = "bedrock"
    suffixes = "/invoke", "/invoke-with-response-stream"
    counted = (("input", "invokeModel", "body"),)

    def matches(self, path: str) -> bool:
        return super().matches(path) and not _ANOTHER_VENDOR.match(self.model(path, {})[-200:])

    def items(self, request: Fields) -> list[Raw]:
        if "anthropic_version" not in request:  # An ARN does not tell whose model it stands for.
            raise Unreadable("not a request to Claude")
        return super().items(request)

    def previewed(self, body: bytes) -> bytes:
        try:
            return b64decode(rawjson.decode(super().previewed(body)))
        except (ValueError, TypeError) as error:
            raise Unreadable("the request to be counted is not in base64") from error

    def with_previewed(self, body: bytes, request: bytes) -> bytes:
        return super().with_previewed(body, b'"%b"' % b64encode(request))

    def stream(self, hidden: Collection[str]) -> Stream:
        return AnthropicStream(hidden, aws_events.AwsChunks())
