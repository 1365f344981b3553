"""What the lasting proxy needs in order to serve one `wrap` as a proxy of its own would."""

from __future__ import annotations

import contextlib
import json
import os
import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

import msgspec
from pydantic import SecretStr

from ..settings import Settings
from ..settings.loading import revised
from .plan import Overlay

# The variables that choose the way to an upstream, and that hold no key.
_NETWORK = re.compile(r"(?i:\w+_proxy)|SSL_CERT_\w+|AWS_(\w*PROFILE|\w*REGION|\w+_FILE)")


@dataclass(frozen=True)
class Session:
    values: dict[str, Any]  # the settings that were given
    environment: dict[str, str]
    folder: str
    overlay: Overlay | None = None  # only of a session that can go on in the background
    lacks_secrets: bool = False

    @classmethod
    def here(cls, settings: Settings, overlay: Overlay | None) -> Session:
        return cls(settings.model_dump(exclude_unset=True), dict(os.environ), os.getcwd(), overlay)

    @classmethod
    def of(cls, fields: dict[str, Any]) -> Session:
        return msgspec.convert(fields, cls)

    def settings(self, **changes: Any) -> Settings:
        """A later version passes over a setting that it no longer has."""
        known = {name: v for name, v in self.values.items() if name in Settings.model_fields}
        return revised(Settings(), **known | changes)

    def variables(self) -> dict[str, str]:
        """One that was read from the disk makes do with the others that this process has."""
        return os.environ | self.environment if self.lacks_secrets else self.environment

    def json(self) -> str:
        return json.dumps(asdict(self), default=SecretStr.get_secret_value)

    def without_secrets(self) -> Session:
        """For the disk. After a restart, the session goes without whatever needed a secret."""
        values, left_out = self.values, ["state", "admin_token", "mcp_servers"]
        if values.get("supervisor_key") or re.search("[?@]", values.get("supervisor_url") or ""):
            left_out += ["supervisor_key", "supervisor_url", "supervisor_model"]
        if "AWS_SECRET_ACCESS_KEY" in self.environment:  # it must not sign as somebody else
            left_out.append("aws_signing")
        kept = {name: value for name, value in values.items() if name not in left_out}
        kept["upstreams"] = _without_logins(values["upstreams"])
        variables = {
            name: value
            for name, value in self.environment.items()
            if name == "HOME" or _NETWORK.fullmatch(name)
        }
        overlay = self.overlay
        if overlay and (kept["upstreams"] != values["upstreams"] or "?" in str(overlay.added)):
            overlay = replace(overlay, added={}, keys={})  # so the agent calls its host directly
        return Session(kept, _without_logins(variables), self.folder, overlay, lacks_secrets=True)

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """Lend this process the session's variables and folder, for the parts that read them."""
        own = dict(os.environ)
        with contextlib.chdir(self.folder if os.path.isdir(self.folder) else os.sep):
            try:
                _set_environment(self.variables())
                yield
            finally:
                _set_environment(own)


def shared_environment() -> dict[str, str]:
    """One session's HTTP proxy, certificates and AWS login must not become those of the others."""
    own = (name for name in os.environ if _NETWORK.fullmatch(name) or name.startswith("AWS_"))
    return {name: os.environ[name] for name in os.environ.keys() - own}


def _without_logins(urls: dict[str, str]) -> dict[str, str]:
    return {name: url for name, url in urls.items() if "@" not in url}


def _set_environment(variables: dict[str, str]) -> None:
    os.environ.clear()
    os.environ.update(variables)
