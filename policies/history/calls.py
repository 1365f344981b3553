"""What a call does, as far as its name and arguments tell: read, fetch, search or run code."""

import re

from .frameworks import CODE_TOOL
from .messages import LONGEST_COMMAND, Call

_READER = re.compile(
    r"(?:^|[_.-])(?:read|view|cat|editor|edit|multiedit|diff|patch|blame)(?:$|[_.-])"
    r"|(?:read|open|get|view|show|load)_?(?:\w{1,20}_)?(?:files?|source|code|notebook|blob)"
    r"|file_?(?:contents?|read)"
)
_NOT_ON_DISK = re.compile(
    r"page|url|web|browse|mail|message|graph|channel|console|issue|ticket|request|logs?(?:$|_)"
)
_RUNS = re.compile(r"run|test|exec|build|lint|search|grep|query|snapshot|logs?(?:$|_)")
_PATH_KEY = re.compile(r"(?i:path|file(?:_?name)?)$")
# A program that prints a file, whatever runs it. After a pipe it only pages other output.
_PRINTER = re.compile(
    r"(?:(?<![\w.|-])(?<![^|]\| )|(?<=\\n))(?:(?:[zb]?cat|bat|nl|tac|head|tail|less|more|type|awk"
    r"|diff|sed(?! -i)|[jy]q|Get-Content)(?:\s|\Z)"
    r"|git (?:-\S{1,20} (?:[^\s-]\S{0,200} )?){0,3}(?:show|blame|cat-file|log -p)\b"
    r"|(?:git|gh pr) diff\b)(?P<operands>[^\n;&|]{0,300})"
    r"|\bopen\([^\n]{0,200}\.read|\.read_text\(|readFile(?:Sync)?\(|getsource\("
)
_WRITES = re.compile(r"<<|(?<![2&=])>")
_QUOTED = re.compile(r"""'[^']*+'?|"[^"]*+"?""")
_LOG = re.compile(r"\.log\b|/var/log/")
_FILE = re.compile(
    r"(?<![\w./@+~-])(?!//(?!/))[\w./@+~-]{1,300}(?<!\.)\.[A-Za-z]\w{0,9}+(?![\w(/])"
)
_SOURCE = (
    r"ya?ml|toml|ini|xml|svg|md|rst|sql|sh|py|[jt]sx?|css|vue|go|rs|java|rb|c|h|cpp|diff|patch"
)
_NO_JSON = re.compile(rf"\.(?:{_SOURCE}|html?|php|cs|kt|swift)$")
# An address that serves a file as it is: by its host, its path or the file's extension.
_FILE_ADDRESS = re.compile(
    r"""https?://(?:raw\.|[^\s"'/]{1,200}+[^\s"']{0,500}?(?:/raw\b|[?&]raw\b|(?<!/)/[\w.-]{1,100}"""
    rf"\.(?:json|ipynb|lock|{_SOURCE})(?![\w./-])))"
)
# Formats that a purifier would rewrite: how a file of each is named, and what it looks like.
_JSON_NAME = re.compile(r"(?:json\w?|ipynb|\.lock|\.har|\.tfstate|\.map)$")
_FORMATS = (
    (_JSON_NAME, re.compile(r'^[ \t]{0,80}[\[{"]', re.M)),
    (re.compile(r"\.(?:\w?html?|xml|svg|vue|j2|tmpl)$"), re.compile(r"^[ \t]{0,80}<", re.M)),
    (re.compile(r"\.(?:mdx?|rst)$"), re.compile(r"^[#|]|\]\(", re.M)),
)
_SEARCH = re.compile(r"(?<![a-z])(?:e?grep|rg|Grep)(?![a-z])")
_RUNNER = re.compile(r"(?:^|_)(?:run|tests?|exec|execute|build|compile|lint|shell|bash)(?:$|_)")
_ON_THE_WEB = re.compile(r"web|brows|wiki|url|visit|scrape|crawl")
_DOWNLOADS = re.compile(r"\s*(?:curl|wget) [^;&\n]*\Z")
_ASKS_A_PERSON = re.compile(
    r"(?:^|_)(?:human|user_(?:input|answer|response|feedback)|clarif|elicit|skill$)"
    r"|ask_(?:user|follow|questions?$)"
)
_CODE_TOOL = re.compile(r"python|jupyter|code_?(?:interpreter|exec)|(?:run|execute)_?code", re.I)
_SCRIPT = re.compile(
    r"(?:^|[;&|(\n])[ \t]{0,8}"
    r"(?:(?:sudo|env|time|timeout \w{1,6}|npx|\w{1,20} run|\w{1,40}=\S{0,200}) ){0,4}[\w./-]{0,80}?"
    r"(?:(?<![\w.-])(?:python[\d.]{0,5}|node|deno|bun|tsx|ruby|perl|php|Rscript|(?:go|cargo) run)"
    r"(?![\w./-])(?! -m json\.tool)|(?<![\w.])\./[\w-])"
)
_OPENING = 4000  # characters by which a result's looks are judged
_LONGEST_SCRIPT = 2000


def files_named(call: Call | None) -> list[str]:
    """The local files in a call's arguments, or in its command."""
    if not call:
        return []
    values = call.values.items()
    paths = [v for k, v in values if isinstance(v, str) and _PATH_KEY.search(k) and "://" not in v]
    dotted = " ".join([word for word in call.command.split() if "." in word])
    return [*filter(None, paths), *_FILE.findall(dotted)]


def may_share_a_file(*calls: Call | None) -> bool:
    names = [{file.rpartition("/")[2] for file in files_named(call)} for call in calls]
    return not all(names) or bool(set.intersection(*names))


def reads_file(call: Call) -> bool:
    name = call.snake_name.rpartition("__")[2]
    if _READER.search(name) and not _NOT_ON_DISK.search(name):
        return True
    # Any other tool that is given one file, and does not run or search it.
    given = not call.command and any(map(_FILE.fullmatch, files_named(call)))
    if given and not (_RUNS.search(name) or _LOG.search(call.arguments)):
        return True
    return any(_shows_source(each["operands"] or "") for each in _PRINTER.finditer(call.command))


def asked_for_file(call: Call | None, result: str) -> bool:
    """Whether the call reads or downloads a file, or names one that its result looks like."""
    if call and (reads_file(call) or _FILE_ADDRESS.search(call.arguments, 0, LONGEST_COMMAND)):
        return True
    named, opening = files_named(call), result[:_OPENING]
    return any(any(map(name.search, named)) and looks.search(opening) for name, looks in _FORMATS)


def may_read_json(call: Call | None) -> bool:
    """A file of JSON can look like a tool's wrapping, which must then be left on."""
    if call and (address := _FILE_ADDRESS.search(call.arguments, 0, LONGEST_COMMAND)):
        return ".json" in call.arguments[address.start() :]
    named = files_named(call)
    return bool(call and reads_file(call)) and not (named and all(map(_NO_JSON.search, named)))


def _shows_source(operands: str) -> bool:
    """Not when the program writes a file instead, nor when all that it shows is logs."""
    only_logs = _LOG.search(operands) and all(map(_LOG.search, _FILE.findall(operands)))
    return not (only_logs or _WRITES.search(_QUOTED.sub("", operands)))


def is_search(call: Call | None) -> bool:
    """Whether the agent picked out these lines itself, and so wants each as it is."""
    return bool(call and _SEARCH.search(f"{call.name} {call.command}"))


def asks_a_person(call: Call | None) -> bool:
    """Whether its result is a person's answer, or the instructions that one has written."""
    return bool(call and _ASKS_A_PERSON.search(call.snake_name))


def runs_a_program(call: Call | None) -> bool:
    """Other than to download a page. Some frameworks call any tool's only argument `input`."""
    if not call or _DOWNLOADS.match(call.command):
        return False
    return bool(_RUNNER.search(call.snake_name) or (call.command and "input" not in call.values))


def reads_the_web(call: Call | None) -> bool:
    return bool(call and ("://" in call.arguments or _ON_THE_WEB.search(call.snake_name)))


def by_own_code(call: Call | None) -> bool:
    """Whether the agent's own code printed the result: its next code will index into that."""
    if call is None:
        return False
    if call.name == CODE_TOOL or _CODE_TOOL.search(call.name[:200]):
        return True
    return bool(_SCRIPT.search(call.command[:_LONGEST_SCRIPT]))
