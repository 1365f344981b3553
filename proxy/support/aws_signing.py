"""Sign requests to Bedrock. A client's signature covers the host, and cannot pass a proxy."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import aiohttp
from multidict import CIMultiDict
from yarl import URL

from .errors import Refusal

_REGION = r"(?P<region>[a-z]+(?:-[a-z]+)+-\d+)"
BEDROCK_HOST = re.compile(
    rf"(?:^|\.)bedrock-(?:runtime|(?P<mantle>mantle))(?:-fips)?\.{_REGION}"
    r"\.(?:(?:vpce\.)?amazonaws\.com(?:\.cn)?|api\.aws)$"
)
_CREDENTIAL_SCOPE = re.compile(rf"/\d{{8}}/{_REGION}/bedrock(?P<mantle>-mantle)?/aws4_request")
_OF_A_SIGNATURE = ("Authorization", "X-Amz-Date", "X-Amz-Security-Token", "X-Amz-Content-SHA256")
_FIRST_LOOK = 2  # seconds
_KEYS = ("Authorization", "x-api-key", "api-key")


def is_signed(headers: Mapping[str, str]) -> bool:
    return headers.get("Authorization", "").startswith("AWS4-")


def needs_signature(url: URL, headers: Mapping[str, str]) -> bool:
    """Whether the client has signed a request, or has left a call to Bedrock to the proxy."""
    is_for_bedrock = "/model/" in url.raw_path or BEDROCK_HOST.search(url.host or "")
    return is_signed(headers) or bool(is_for_bedrock and not any(key in headers for key in _KEYS))


class Signer:
    """Has the credentials that any AWS program would find. Raises ImportError without botocore."""

    def __init__(self, longest_body: int) -> None:
        import botocore.session

        self._session = botocore.session.Session()
        self._longest_body = longest_body
        # Finding or renewing credentials can hang, and must then hold up no other work.
        self._thread = ThreadPoolExecutor(1, "aws-signing")

    async def __aenter__(self) -> Signer:
        """Look for credentials now, while the environment is the one that it was started with."""
        looking = asyncio.wrap_future(self._thread.submit(self._session.get_credentials))
        with suppress(Exception):  # The first request looks again, and is told what is wrong.
            await asyncio.wait_for(looking, _FIRST_LOOK)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

    async def signed(
        self, method: str, url: URL, headers: CIMultiDict[str], body: bytes | aiohttp.StreamReader
    ) -> tuple[CIMultiDict[str], bytes]:
        """The headers with Leadrope's signature in place of the client's, and the whole body."""
        if "Origin" in headers:
            # Any page that the user visits can send requests to a port on loopback.
            raise Refusal(403, "foreign_origin", "Leadrope signs no request from a web page.")
        whole = body if isinstance(body, bytes) else await self._read(body)
        signing = self._thread.submit(self._sign, method, url, headers.copy(), whole)
        return await asyncio.wrap_future(signing), whole

    async def _read(self, body: aiohttp.StreamReader) -> bytes:
        whole = bytearray()
        async for piece in body.iter_any():
            whole += piece
            if len(whole) > self._longest_body:
                raise Refusal(413, "too_large", "This body is over max_body_mb, too long to sign.")
        return bytes(whole)

    def _sign(
        self, method: str, url: URL, headers: CIMultiDict[str], body: bytes
    ) -> CIMultiDict[str]:
        from botocore import auth, awsrequest, exceptions

        claimed = _CREDENTIAL_SCOPE.search(headers.get("Authorization", ""))
        scope = BEDROCK_HOST.search(url.host or "") or claimed
        service = "bedrock-mantle" if scope and scope["mantle"] else "bedrock"
        for name in _OF_A_SIGNATURE:
            headers.popall(name, None)
        # AWS asks for only these to be signed, so a proxy further on may still change the rest.
        covered = [(name, value) for name, value in headers.items() if name.lower()[:5] == "x-amz"]
        request = awsrequest.AWSRequest(method, str(url), dict(covered), body)
        try:
            region = scope["region"] if scope else self._session.get_config_variable("region")
            if not region:
                raise exceptions.NoRegionError
            if not (credentials := self._session.get_credentials()):
                raise exceptions.NoCredentialsError
            auth.SigV4Auth(credentials.get_frozen_credentials(), service, region).add_auth(request)
        except (exceptions.BotoCoreError, exceptions.ClientError, RuntimeError) as error:
            # Its text is left out, since it can quote what a credential helper printed.
            message = f"Leadrope cannot sign for AWS ({type(error).__name__}). Check its own login."
            raise Refusal(403, "aws_signing_failed", message) from error
        headers.update(request.headers.items())
        return headers
