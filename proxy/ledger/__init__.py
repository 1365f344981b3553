"""What calls cost and saved, added up once.

`cost` prices one call, and `split` divides that among the parts of its prompt, with `contents` and
`misses`. `totals` turns a call into sums, and `books` stores and queries them. Everything that
shows a figure reads it from there: `bill` and `advice` for where the money went, `runs` for one
run, and `periods` for all of them.
"""

from typing import Literal, get_args

Grouping = Literal["day", "model", "upstream", "team", "agent", "run"]
GROUPINGS = get_args(Grouping)
