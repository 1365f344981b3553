"""What a proxy leaves in its state folder, so that its user's commands can find it and log in."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

from ..settings import Settings

ADMIN_HEADER = "X-Leadrope-Admin"  # for the token, where Authorization holds a provider's key
_TOKEN, _ADDRESS = "admin-token", "address"


def token(settings: Settings, *, create: bool = False) -> str:
    """The admin token: the setting, or else the folder's own. Empty if there is neither."""
    if settings.admin_token:
        return settings.admin_token.get_secret_value().strip()
    if not (folder := settings.state_folder):
        return ""
    if create and not _read(folder / _TOKEN):
        with suppress(OSError):  # a link fails if another process came first, and its token stands
            draft = _write(folder / f"{_TOKEN}.{os.getpid()}", secrets.token_urlsafe(32))
            try:
                os.link(draft, folder / _TOKEN)
            finally:
                draft.unlink()
    return _read(folder / _TOKEN)


def address(settings: Settings) -> str:
    """Of the proxy that last started on this state folder and has not stopped, if there is one."""
    return _read(folder / _ADDRESS) if (folder := settings.state_folder) else ""


def dashboard(url: str, admin_token: str = "") -> str:
    """With the token, the address logs in. It stands after the #, which browsers do not send."""
    return f"{url}/_leadrope/" + (f"#token={quote(admin_token, safe='')}" if admin_token else "")


@contextmanager
def published(settings: Settings, url: str) -> Iterator[None]:
    folder = settings.state_folder
    with suppress(OSError):
        if folder:
            _write(folder / _ADDRESS, url)
    try:
        yield
    finally:
        with suppress(OSError):
            if folder and address(settings) == url:
                (folder / _ADDRESS).unlink()


def _read(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig").strip()
    except (OSError, UnicodeError):
        return ""


def _write(path: Path, line: str) -> Path:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.touch(mode=0o600)
    path.write_text(f"{line}\n", "utf-8")
    return path
