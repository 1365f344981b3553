"""The failures that cross layers."""


class Refusal(Exception):
    """A request that the proxy answers itself, with an error in the caller's dialect."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status, self.code = status, code


class Unreadable(ValueError):
    """The body is not a request in its dialect, or its compression cannot be undone."""


class StoreError(Exception):
    """The store cannot be reached, read or written. The message says why, without credentials."""


class Explained(Exception):
    """A failure whose message is our own, and so holds no prompt text."""
