"""Everything that decides. Values in, values out: no I/O and no clock."""
