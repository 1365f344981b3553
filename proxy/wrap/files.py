"""The files that `wrap` writes. Only their user can read them."""

import contextlib
import json
import os
import secrets
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from . import configs
from .plan import PROXY, Overlay, Unsupervised, fingerprint

SETTINGS_FILE = "settings.json"


def write_private(path: Path, text: str) -> None:
    """Nobody finds the file half written."""
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, delete=False) as file:
        file.write(text)
    os.replace(file.name, path)


@contextlib.contextmanager
def settings_file(
    folder: Path, overlay: Overlay, url: str, variables: Mapping[str, str]
) -> Iterator[None]:
    """An agent's settings, which lead to `url` only for as long as that is served.

    The agent reads them whenever it brings a session back. Afterwards it finds only the user's
    own, and runs as it would without Leadrope, rather than call a port that anyone may have taken.
    """
    path = folder / SETTINGS_FILE
    _withdraw(path, overlay)
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(Unsupervised):
            _hold(stack, path, json.dumps(overlaid(overlay, variables)).replace(PROXY, url))
            stack.callback(_withdraw, path, overlay)
        yield


def overlaid(overlay: Overlay, variables: Mapping[str, str]) -> configs.Config:
    """Its base URL was chosen for the keys of that time, and must not be paired with others."""
    own = [Path(overlay.original)] if overlay.original else []
    if any(not file.is_file() or file.stat().st_mtime != overlay.modified for file in own):
        raise Unsupervised("the user's settings have changed")
    keys = {name: mark and variables.get(name, "") for name, mark in overlay.keys.items()}
    if any(fingerprint(key) != overlay.keys[name] for name, key in keys.items()):
        raise Unsupervised("its key is not at hand")
    return configs.merged([configs.read(configs.strict_json, *own), {"env": keys}, overlay.added])


def _hold(stack: contextlib.ExitStack, path: Path, text: str) -> None:
    """The text may hold a key, so it stays in memory, where the system allows that."""
    if sys.platform == "linux":
        memory = stack.enter_context(open(os.memfd_create(SETTINGS_FILE), "wb", buffering=0))  # noqa: SIM115
        os.chmod(memory.fileno(), 0o600)
        memory.write(text.encode())
        _link(path, Path("/proc/self/fd").resolve() / str(memory.fileno()))
    else:
        write_private(path, text)


def _withdraw(path: Path, overlay: Overlay) -> None:
    with contextlib.suppress(FileNotFoundError):  # its folder has been deleted
        if overlay.original:
            _link(path, Path(overlay.original))
        else:
            write_private(path, "{}")


def _link(path: Path, target: Path) -> None:
    draft = path.with_name(secrets.token_hex())
    draft.symlink_to(target)
    draft.replace(path)
