import gzip
import json
import tracemalloc

import pytest

from leadrope.proxy.replay import source
from leadrope.proxy.replay.source import FileError, Problem, Row, Source

VALUE = {"said": ["café", {"n": 1}]}
LINE = json.dumps(VALUE, ensure_ascii=False)


@pytest.fixture(params=[1, 1 << 20], ids=["small blocks", "one block"])
def read(request, tmp_path, monkeypatch):
    monkeypatch.setattr(source, "_BLOCK", request.param)

    def rows(data, name="file"):
        (file := tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
        return list(Source(file).rows())

    return rows


@pytest.mark.parametrize(
    "data",
    [
        f"\ufeff{LINE}\r\n\r\n{LINE}\r\n",
        f"{LINE}\r{LINE}",
        f"{LINE}\n{LINE}".encode("utf-16"),
        f"\ufeff{LINE}\n{LINE}".encode("utf-16-be"),
        json.dumps(VALUE, indent=2) * 2,
        json.dumps(VALUE, indent=0) * 2,
        gzip.compress(f"{LINE}\n".encode()) * 2,
        gzip.compress(f"{LINE}\n{LINE}".encode("utf-16")) + bytes(9),
    ],
    ids=["crlf", "cr", "utf-16", "big-endian", "indented", "flat", "members", "padded"],
)
@pytest.mark.parametrize("name", ["file", "file.gz"])
def test_a_file_is_read_however_it_was_saved_and_named(read, data, name):
    assert [row.value for row in read(data, name)] == [VALUE, VALUE]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (LINE[:12].encode(), "breaks off"),
        (LINE[:17].encode(), "breaks off"),
        (b'{"a": oops}', "Expecting value at column 7"),
        (LINE.encode("cp1252"), "not UTF-8"),
        (b"[" * 100_000, "nested too deeply"),
    ],
    ids=["cut in a string", "cut after a comma", "misspelt", "cp1252", "deep"],
)
def test_a_bad_line_is_named_and_its_neighbours_are_read(read, line, cause):
    first, bad, last = read(b"\n".join([LINE.encode(), line, LINE.encode()]))
    assert (first, last) == (Row(1, VALUE), Row(3, VALUE))
    assert isinstance(bad, Problem)
    assert (bad.line, bad.is_last) == (2, False)
    assert cause in bad.cause


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (gzip.compress(LINE.encode(), mtime=0)[:-9], "unfinished compressed"),
        (LINE.encode("utf-16") + b"\0\xd8", "damaged UTF-16"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(read, data, cause):
    with pytest.raises(FileError, match=cause):
        read(data)


def test_a_large_file_is_never_held_whole(tmp_path):
    (file := tmp_path / "file").write_text((json.dumps("x" * 10_000) + "\n") * 2_000)
    tracemalloc.start()
    rows = sum(1 for _ in Source(file).rows())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (rows, peak < file.stat().st_size / 2) == (2_000, True)
