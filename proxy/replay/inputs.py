"""The requests in the files and folders that the user named, each request once."""

import heapq
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import Any

from . import sequence
from .readers import READERS, Reader, logs
from .recording import Recording
from .source import FileError, Problem, Row, Source

_HEAD = 1_000  # rows within which a file must show its format
_MOST_PROBLEMS = 5  # bad lines that are named for one file
_SAVED_RESULTS = {"tool-results", "tool-outputs"}  # where agents keep what a tool returned
_MACOS_ATTRIBUTES = "._"  # opens the name of a file that a Mac adds beside each one that it copies
_COMPRESSED = (".gz", ".bz2", ".xz", ".zst")


class Inputs:
    """Iterate to read. A file in a folder may be anything, but a named one must be of use."""

    def __init__(self, paths: Sequence[Path]) -> None:
        """Raises `OSError` for a path that is not there."""
        self._bad_files: list[str] = []
        self.remarks: list[str] = []  # on what is odd, but no fault
        self._named = {path for path in paths if not path.is_dir()}
        found = [file for path in paths for file in self._within(path)]
        # By name, a sub-agent's own file comes before the extracts in its parent's.
        self.files = sorted({file.resolve(): file for file in found}.values())
        self.size = sum(file.stat().st_size for file in self.files)  # bytes
        self.position = 0
        self.finished = False
        self.unreadable = 0  # files
        self.other_files: list[Path] = []  # in folders, with no request in them
        self._seen: set[int] = set()
        self._bad_lines: defaultdict[Path, set[Problem]] = defaultdict(set)

    def __iter__(self) -> Iterator[Recording]:
        """Transcripts come one after another. Logs are merged, since they may overlap in time."""
        merged = heapq.merge(*map(self._timed, self.files), key=itemgetter(0))
        found = ((at, self._compared(each)) for at, each in merged if each)
        for is_logged, some in groupby(found, lambda entry: entry[1].link is not None):
            if is_logged:
                yield from sequence.with_replies(sequence.in_order(some, self.leave_out))
            else:
                yield from map(itemgetter(1), some)
        self.finished = True

    @property
    def problems(self) -> list[str]:
        """What could not be read."""
        found = list(self._bad_files)
        for path, bad in self._bad_lines.items():
            lines = [f"line {number} {cause}" for number, cause, _ in sorted(bad)]
            if (more := len(lines) - _MOST_PROBLEMS) > 1:
                lines[_MOST_PROBLEMS:] = [f"{more:,} more lines cannot be used"]
            found += [f"{path}: {line}" for line in lines]
        return found

    def leave_out(self, recording: Recording, cause: str) -> None:
        self._bad_lines[recording.origin.file].add(Problem(recording.reply.line, cause))

    def _within(self, path: Path) -> Iterator[Path]:
        def failed(error: OSError) -> None:
            self._bad_files.append(f"cannot read {error.filename}: {error.strerror}")

        if path in self._named:
            yield path
            return
        visited = {path.resolve()}
        for folder, folders, names in os.walk(path, onerror=failed, followlinks=True):
            # A link may lead back to a folder above it.
            targets = {Path(folder, name).resolve(): name for name in folders}
            folders[:] = [name for target, name in targets.items() if target not in visited]
            visited |= targets.keys()
            for file in (Path(folder, name) for name in names):
                if file.is_file():
                    yield file
                elif not file.exists():
                    self._bad_files.append(f"{file} is a link to nothing")

    def _timed(self, path: Path) -> Iterator[tuple[float, Recording | None]]:
        """Each recording with its time in a log. One that has none keeps its place."""
        # Until the merge has reached the start of this file, it need not be open.
        yield (at := _start_of_log(path) if len(self.files) > 1 else 0), None
        source, counted = Source(path), 0
        folder, name = str(path.absolute().parent), _uncompressed(path).stem
        try:
            for each in self._read(source):
                self.position += source.position - counted
                counted, known = source.position, each.origin
                each.origin = known._replace(
                    project=known.directory or folder, session=known.session or name, file=path
                )
                yield (at := (each.link and each.link.at) or at), each
        except FileError as error:
            self._bad_files.append(str(error))
            self.unreadable += 1

    def _compared(self, recording: Recording) -> Recording:
        """Copies, and resumed or forked sessions, repeat requests that were billed only once."""
        reply, origin = recording.reply, recording.origin
        # With neither usage nor a time, equal requests may well be from two runs of one task.
        file = None if reply.usage.input or reply.at else _uncompressed(origin.file)
        name = reply.id or repr((reply.usage, reply.items)), file
        # A fork may keep only a part of each reply, but it keeps the counts.
        counts = reply.usage.input, reply.usage.cached, reply.usage.output
        names = [name, *((thread, counts) for thread in origin.forked_from)]
        recording.is_new = self._seen.isdisjoint(map(hash, names))
        self._seen.update((hash(name), hash((origin.thread, counts))))
        return recording

    def _read(self, source: Source) -> Iterator[Recording]:
        entries, head = source.rows(), list[Row | Problem]()
        if not (first := self._first_reader(source.path, entries, head)):
            self.other_files.append(source.path)
            return
        rows = self._rows(source.path, chain(head, entries), first)
        for reader, own in groupby(rows, itemgetter(0)):
            for each in reader.read(row for _, row in own):
                if isinstance(each, Problem):
                    self._bad_lines[source.path].add(each)
                else:
                    yield each

    def _rows(
        self, path: Path, entries: Iterable[Row | Problem], reader: Reader
    ) -> Iterator[tuple[Reader, Row]]:
        """Each row with its reader, which changes where files of two formats were joined."""
        for entry in entries:
            if isinstance(entry, Row):
                reader = _reader_of(entry, reader) or reader
                yield from ((reader, Row(entry.line, each)) for each in _records(entry, reader))
            elif entry.is_last and reader is not logs:
                self.remarks.append(f"{path}: line {entry.line} is unfinished, and was left out")
            else:
                self._bad_lines[path].add(entry)

    def _first_reader(
        self, path: Path, entries: Iterator[Row | Problem], head: list[Row | Problem]
    ) -> Reader | None:
        """Reads into `head` until a row shows the format."""
        is_named = path in self._named
        is_saved_result = not _SAVED_RESULTS.isdisjoint(path.parts[-3:-1])
        if not is_named and (is_saved_result or path.name.startswith(_MACOS_ATTRIBUTES)):
            return None
        should_be_json = is_named or ".json" in path.name.lower()
        try:
            for entry in islice(entries, _HEAD):
                head.append(entry)
                if isinstance(entry, Row) and (reader := _reader_of(entry)):
                    return reader
        except FileError:
            if should_be_json:
                raise
        if should_be_json and (bad := next((e for e in head if isinstance(e, Problem)), None)):
            raise FileError(f"{path} holds no request, and line {bad.line} {bad.cause}")
        return logs if is_named else None


def _uncompressed(path: Path) -> Path:
    return path.with_suffix("") if path.suffix in _COMPRESSED else path


def _start_of_log(path: Path) -> float:
    with suppress(FileError):
        # A pipe can be read only once.
        first = next(Source(path).rows(), None) if path.is_file() else None
        if isinstance(first, Row) and _reader_of(first) is logs:
            return logs.time_of(first.value) or 0
    return 0


def _reader_of(row: Row, current: Reader | None = None) -> Reader | None:
    for reader in READERS:
        # The rows of a transcript hold messages too, so there only a whole request shows a log.
        is_strict = reader is logs and current not in (None, logs)
        if any(map(logs.is_request if is_strict else reader.recognises, _records(row, reader))):
            return reader
    return None


def _records(row: Row, reader: Reader) -> list[Any]:
    """A transcript's rows may have been saved as one array. In a log, an array is a history."""
    return row.value if isinstance(row.value, list) and reader is not logs else [row.value]
