"""The requests in the files and folders that the user named, each request once."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from .readers import READERS, Reader, recordings
from .recording import Recording
from .source import FileError, Problem, Row, Source

_HEAD = 1_000  # rows within which a file must show its format
_SAVED_RESULTS = {"tool-results", "tool-outputs"}  # where agents keep what a tool returned


class Inputs:
    """Iterate to read. A file in a folder may be anything, but a named one must be of use."""

    def __init__(self, paths: Sequence[Path]) -> None:
        """Raises `OSError` for a path that is not there."""
        self._named = {path for path in paths if not path.is_dir()}
        found = [file for path in paths for file in (_within(path) if path.is_dir() else [path])]
        self.files = list({file.resolve(): file for file in found}.values())
        self._sizes = [file.stat().st_size for file in self.files]
        self.size, self.position = sum(self._sizes), 0  # bytes
        self.finished = False
        self.problems: list[str] = []
        self.unreadable = 0  # files
        self.other_files = 0  # in folders, with no request in them
        self._seen: set[int] = set()
        self._lines: set[Problem] = set()

    def __iter__(self) -> Iterator[tuple[Path, Recording]]:
        start = 0
        for path, size in zip(self.files, self._sizes, strict=True):
            source, self._lines = Source(path), set()
            try:
                for recording in filter(self._is_new, self._read(source)):
                    self.position = start + source.position
                    yield path, recording
            except FileError as error:
                self.problems.append(str(error))
                self.unreadable += 1
            self.problems += [f"{path}: line {n} {cause}" for n, cause, _ in sorted(self._lines)]
            self.position = start = start + size
        self.finished = True

    def report(self, problem: Problem) -> None:
        """Of the file that is being read."""
        self._lines.add(problem)

    def _is_new(self, recording: Recording) -> bool:
        """A resumed or forked session repeats earlier requests, which were billed only once."""
        is_new = not recording.id or hash(recording.id) not in self._seen
        self._seen.add(hash(recording.id))
        return is_new

    def _read(self, source: Source) -> Iterator[Recording]:
        entries, head = source.rows(), list[Row | Problem]()
        if not (reader := self._reader(source.path, entries, head)):
            self.other_files += 1
            return
        for each in reader.read(self._rows(chain(head, entries), reader)):
            if isinstance(each, Problem):
                self.report(each)
            else:
                yield each

    def _rows(self, entries: Iterable[Row | Problem], reader: Reader) -> Iterator[Row]:
        for entry in entries:
            if isinstance(entry, Row):
                yield from (Row(entry.line, each) for each in _records(entry, reader))
            elif reader is recordings or not entry.is_last:  # an agent may be writing that line
                self.report(entry)

    def _reader(
        self, path: Path, entries: Iterator[Row | Problem], head: list[Row | Problem]
    ) -> Reader | None:
        """Reads into `head` until a row shows the format."""
        is_named = path in self._named
        if not is_named and not _SAVED_RESULTS.isdisjoint(path.parts[-3:-1]):
            return None
        try:
            for entry in islice(entries, _HEAD):
                head.append(entry)
                if isinstance(entry, Problem):
                    continue
                for reader in READERS:
                    if any(map(reader.recognises, _records(entry, reader))):
                        return reader
        except FileError:
            if is_named or ".json" in path.name:
                raise
        return recordings if is_named else None


def _records(row: Row, reader: Reader) -> list[Any]:
    """A transcript's rows may have been saved as one array. In a log, an array is a history."""
    return row.value if isinstance(row.value, list) and reader is not recordings else [row.value]


def _within(folder: Path) -> list[Path]:
    """Sorted, which puts a sub-agent's own file before the extracts in its parent's."""
    return sorted(path for path in folder.rglob("*") if path.is_file())
