"""The notation is lossless: a reader written from its description gets the same value back."""

import json
import re

from hypothesis import example, given, settings
from hypothesis import strategies as st

from leadrope.policies.purify.json import tree as json_tree
from leadrope.policies.purify.json.notation import notation

STRING = r'"(?:[^"\\]|\\.)*"'
KEY = rf"{STRING}|[\w@:-]+"


class Reader:
    def __init__(self, text):
        self.text = text.partition("\n")[2]

    def take(self, pattern):
        if found := re.match(pattern, self.text, re.S):
            self.text = self.text[found.end() :]
        return found

    def document(self):
        value = self.value()
        assert not self.text
        return value

    def key(self):
        key = self.take(KEY)[0]
        return json.loads(key) if key[0] == '"' else key

    def value(self, bare=r"[^\s,\]}]+"):
        if found := self.take(r'"""(.*?)"""'):
            return found[1]
        if found := self.take(STRING):
            return json.loads(found[0])
        if found := self.take(r"([\[{])(\d+) (arrays of )?objects"):
            return self.table(found[1] == "{", int(found[2]), bool(found[3]))
        if self.take(r"\["):
            items = []
            while not self.take(r"\]"):
                items.append(self.value())
                self.take(",\n?")
            return items
        if self.take(r"\{"):
            record = {}
            while not self.take(r"\}"):
                key = self.key()
                assert self.take("=")
                record[key] = self.value()
                self.take(r"\s")
            return record
        word = self.take(bare)[0]
        literal = re.fullmatch(r"true|false|null|-?\d+(\.\d+)?([eE][-+]?\d+)?", word, re.A)
        return json.loads(word) if literal else word

    def table(self, keyed, count, grouped):
        own = None
        if self.take(" keyed by their "):
            own = json.loads(k) if (k := self.take(rf"{STRING}|[\w@:-]+(?!\n)")[0])[0] == '"' else k
        common = self.value() if self.take(", each with ") else {}
        paths = []
        if self.take(",? as rows of "):
            self.text = re.sub(r":\n", ";\n", self.text, count=1)  # a key may end in a colon
            while not paths or self.take(",(?! )"):
                paths.append([self.path()])
                while self.take("="):
                    paths[-1].append(self.path())
        mixed = self.take(r", except \d+ with other keys, in braces")
        assert self.take(r"( and)?[:;]")
        rows = []
        for _ in range(count):
            assert self.take("\n")
            if grouped:
                assert self.take(r"\[")
                rows.append([common | self.row(paths, mixed)])
                while not self.take(r"\]"):
                    assert self.take("\n")
                    rows[-1].append(common | self.row(paths, mixed))
            else:
                rows.append(common | self.row(paths, mixed))
        assert self.take(r"[\]}]")
        return {row[own]: row for row in rows} if keyed else rows

    def path(self):
        keys = [self.key()]
        while self.take(r"\."):
            keys.append(self.key())
        return keys

    def row(self, paths, mixed):
        if not paths:
            return self.value()
        record = {}
        for number, twins in enumerate(paths):
            assert not number or self.take(",")
            cell = self.value(bare=r"[^\n,\]}]+")
            if mixed and not number and self.text[0] != ",":
                return cell
            for path in twins:
                holder = record
                for key in path[:-1]:
                    holder = holder.setdefault(key, {})
                holder[path[-1]] = cell
        return record


def written(value):
    return notation([json_tree.whole(json.dumps(value))], introduced=False)


def user(name):
    links = {f"{page}_url": f"https://x.test/u/{name}/{page}" for page in "abcd"}
    return {"login": name, "admin": False, **links}


AWKWARD = ["", "7", "1e3", "007", "null", "a b", "a,b", "a=b", " a", 'a"', "$x", "2 objects", "é"]
TEXTS = ["line\n" * 30, 'say """\n' * 20, "x" * 50, "https://x.test/a/b/c"]
SCALARS = st.sampled_from([None, True, False, 0, 1, -2.5, *AWKWARD, *TEXTS])
KEYS = st.sampled_from(["id", "name", "a.b", "a b", "", "7"])
USERS = st.sampled_from(["ada", "bo", "cy"]).map(user)


def containers(inner):
    records = st.fixed_dictionaries({"id": SCALARS, "name": inner}, optional={"a.b": inner})
    return st.one_of(
        st.lists(inner, max_size=3),
        st.dictionaries(KEYS, inner, max_size=4),
        st.lists(records, min_size=2, max_size=4),
        st.lists(st.lists(records, min_size=1, max_size=2), min_size=2, max_size=2),
        st.dictionaries(KEYS, records, min_size=3, max_size=4),
    )


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.recursive(SCALARS | USERS, containers, max_leaves=25))
@example({name: {"id": name, "size": size} for size, name in enumerate(["a1", "b2", "c3"])})
@example([f"https://x.test/a/b/{number}" for number in range(12)])
@example([user(name) for name in ("ada", "bo", "cy")])
def test_every_value_can_be_read_back(value):
    back = Reader(written(value)).document()
    assert json.dumps(back, sort_keys=True) == json.dumps(value, sort_keys=True)


def test_a_table_says_what_shape_it_had():
    rows = [{"id": n, "state": "open for review", "by": {"login": f"u{n}"}} for n in range(5)]
    lines = written({"total": 5, "items": rows}).split("\n")
    assert (
        lines[2] == 'items=[5 objects, each with {state="open for review"}, as rows of id,by.login:'
    )
    assert lines[3:] == ["0,u0", "1,u1", "2,u2", "3,u3", "4,u4]}"]


def test_a_record_with_other_keys_is_no_row():
    rows = [{"item": f"i{n}", "cost": n} for n in range(3)]
    lines = written([*rows, {"cost": 3}]).split("\n")[1:]
    assert lines[0] == "[4 objects as rows of item,cost, except 1 with other keys, in braces:"
    assert lines[1:] == ["i0,0", "i1,1", "i2,2", "{cost=3}]"]


def test_a_row_never_runs_over_two_lines():
    rows = [{"id": n, "parts": [{"a": n, "b": 1}, {"a": 2, "b": n}]} for n in range(3)]
    assert len(written(rows).split("\n")) == 2 + len(rows)


def test_columns_that_are_equal_in_every_row_are_written_once():
    links = [f"https://builds.example.test/shop/runs/{n}/summary" for n in range(3)]
    rows = [{"id": n, "url": link, "details": link} for n, link in enumerate(links)]
    text = written(rows)
    assert "as rows of id,url=details:" in text
    assert Reader(text).document() == rows


def test_a_link_is_whole_even_where_a_field_of_its_record_would_complete_it():
    links = [f"https://x.test/a/b/{number}" for number in range(20)]
    rows = [{"id": number, "url": link} for number, link in enumerate(links)]
    assert all(link in written(rows) for link in links)
