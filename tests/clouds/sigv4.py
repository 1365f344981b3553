"""Check a signature as AWS does, from what arrived and with none of botocore's code."""

import hashlib
import hmac
import re
from urllib.parse import quote

from aiohttp import web

PROXY_LOGIN = {
    "AWS_ACCESS_KEY_ID": "AKIDOFTHEPROXY",
    "AWS_SECRET_ACCESS_KEY": "made-up-secret-of-the-proxy",
    "AWS_SESSION_TOKEN": "made-up-token-of-the-proxy",
}
AUTHORIZATION = re.compile(
    r"AWS4-HMAC-SHA256 Credential=AKIDOFTHEPROXY/(\S+), SignedHeaders=(\S+), Signature=(\w+)"
)


def is_valid(request, body):
    headers = request.headers
    if not (given := AUTHORIZATION.fullmatch(headers.get("Authorization", ""))):
        return False
    scope, names, signature = given.groups()
    required = {"host", *(name.lower() for name in headers if name.lower().startswith("x-amz-"))}
    canonical = [
        request.method,
        quote(request.rel_url.raw_path),
        "&".join(sorted(request.rel_url.raw_query_string.split("&"))),
        *(f"{name}:{','.join(headers.getall(name))}" for name in names.split(";")),
        "",
        names,
        hashlib.sha256(body).hexdigest(),
    ]
    digest = hashlib.sha256("\n".join(canonical).encode()).hexdigest()
    key = f"AWS4{PROXY_LOGIN['AWS_SECRET_ACCESS_KEY']}".encode()
    for part in (
        *scope.split("/"),
        f"AWS4-HMAC-SHA256\n{headers['X-Amz-Date']}\n{scope}\n{digest}",
    ):
        key = hmac.digest(key, part.encode(), "sha256")
    return (
        key.hex() == signature
        and required <= set(names.split(";"))
        and headers["X-Amz-Security-Token"] == PROXY_LOGIN["AWS_SESSION_TOKEN"]
    )


def check(request, body):
    if is_valid(request, body) or request.headers.get("Authorization") == "Bearer bedrock-api-key":
        return None
    error, kind = {"message": "The signature does not match."}, "InvalidSignatureException"
    return web.json_response(error, status=403, headers={"x-amzn-errortype": kind})
