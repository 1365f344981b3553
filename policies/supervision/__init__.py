"""When to ask a supervisor model, what to show it, and what to make of its answer."""
