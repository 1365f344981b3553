"""Where the money went. Values in, values out, so recorded usage serves as well as live traffic.

`contents` measures a prompt, `misses` explains what the cache did not serve, `split` divides one
request's cost, `summary` adds many up, and `advice` ranks what their owner could change.
"""
