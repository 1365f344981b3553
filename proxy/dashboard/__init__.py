"""The dashboard at `/_leadrope/`."""

from __future__ import annotations

from aiohttp import web

from ..journal import Journal
from ..settings import Settings


def routes(settings: Settings, journal: Journal) -> list[web.RouteDef]:
    return []
