"""Which upstream a request goes to: the one that its path names, or else the default."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from .settings import Settings, SettingsError
from .support.aws_signing import BEDROCK_HOST, Signer
from .support.errors import Refusal
from .upstream import Upstream, is_loopback
from .values import Caller

Check = Callable[[Caller], None]  # raises Refusal for a request that must not be forwarded


@dataclass(frozen=True)
class Routes:
    default: Upstream
    named: Mapping[str, Upstream]
    check: Check | None = None

    def route(self, caller: Caller) -> Upstream:
        if self.check:
            self.check(caller)
        if caller.upstream is None:
            return self.default
        if caller.upstream in self.named:
            return self.named[caller.upstream]
        # To fall back on the default would hand it a key that was meant for another provider.
        known = ", ".join(self.named) or "none; add one with --upstream NAME=URL"
        message = f"Leadrope has no upstream named {caller.upstream!r}. Named upstreams: {known}."
        # Not 404, which clients take for an unknown model, and word in their own way.
        raise Refusal(400, "unknown_upstream", message)


@asynccontextmanager
async def open_routes(settings: Settings, check: Check | None = None) -> AsyncIterator[Routes]:
    async with AsyncExitStack() as stack:
        default = await stack.enter_async_context(Upstream(settings.upstream))
        named = {
            name: await stack.enter_async_context(Upstream(url))
            for name, url in settings.upstreams.items()
        }
        routes = Routes(default, named, check)
        if settings.aws_signing:
            signer = await stack.enter_async_context(_signer(settings))
            for upstream in _bedrock_among(routes):
                upstream.signer = signer
        yield routes


def _signer(settings: Settings) -> Signer:
    if not is_loopback(settings.host):
        raise SettingsError(
            f"aws_signing is refused on {settings.host}, since whoever reaches Leadrope would "
            "spend its AWS credentials. Listen on 127.0.0.1, or give clients Bedrock API keys."
        )
    try:
        return Signer(settings.max_body_mb << 20)
    except ImportError:
        raise SettingsError("aws_signing needs botocore: install leadrope[aws]") from None


def _bedrock_among(routes: Routes) -> list[Upstream]:
    """Only these get a signature, since a session token travels with it."""
    known = [
        upstream
        for name, upstream in {"": routes.default, **routes.named}.items()
        if name.startswith("bedrock") or BEDROCK_HOST.search(upstream.host)
    ]
    is_tunnel = not known and is_loopback(routes.default.host)
    return [routes.default] if is_tunnel else known
