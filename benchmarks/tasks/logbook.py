"""Results on disk, a JSON line each, so that an interrupted benchmark goes on where it stopped."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

Row = dict[str, Any]


class Logbook:
    """The first line holds the setup, so that results of different setups are never mixed."""

    def __init__(self, path: Path, setup: Mapping[str, object]) -> None:
        self._path = path
        text = path.read_text("utf-8") if path.exists() else ""
        *lines, unfinished = text.split("\n")
        recorded, *rows = [json.loads(line) for line in lines] or [setup]
        if recorded != setup:
            raise SystemExit(f"{path} holds results for {recorded}; name another with --results")
        self.rows: list[Row] = rows
        if unfinished or not lines:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("".join(map(_line, [setup, *rows])), "utf-8")

    def has(self, arm: str, case: str) -> bool:
        return any((row["arm"], row["case"]) == (arm, case) for row in self.rows)

    def add(self, arm: str, case: str, result: Mapping[str, object]) -> None:
        row = {"arm": arm, "case": case, **result}
        with self._path.open("a", encoding="utf-8") as file:
            file.write(_line(row))
        self.rows.append(row)


def _line(value: Mapping[str, object]) -> str:
    return json.dumps(value) + "\n"
