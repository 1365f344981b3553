"""Start a coding agent, or any command, so that its requests pass through a proxy."""
