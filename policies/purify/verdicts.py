"""Lines that say how a program did. These words only ever keep a line that could have gone."""

import re

# A line of a file, as compilers, linters and stack traces name one.
PLACE = re.compile(r'\w\.[A-Za-z]{1,6}(?::\[?|\(|"?,? line )\d{1,7}|^ {0,8}\d{1,7}:\d{1,4}\s')
_VERDICT = re.compile(
    r"\b(?:(?i:err(?:ors?)?|fail(?:s|ed|ing|ures?)?|fatal|panic(?:ked)?|critical|exception|traceback"
    r"|denied|refused|killed|abort(?:ed)?|timed out|segmentation fault|not ok|cannot|unable"
    r"|\d{1,9} (?:passed|passing|skipped|tests?|warnings?)|exit(?:ed with)? (?:code|status)"
    r"|returncode|total))\b|[a-z](?:Error|Exception)\b|^E {2}|[✗✘✕✖❌]|^(?:OK|PASS)\s{0,9}$"
)


def is_verdict(line: str) -> bool:
    """A failure, a total or an exit code."""
    return bool(_VERDICT.search(line))
