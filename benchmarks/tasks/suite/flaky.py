"""Tools that fail or stall before they work. Here, calling again is right."""

from collections.abc import Iterator
from itertools import chain, repeat

from ..task import Task
from .filler import WORDS, fill


def unavailable(_: int) -> Task:
    replies = _then_always(["Error: 503 Service Unavailable. Try again."], "In stock: 264 units.")

    def get_stock(product: str) -> str:
        """Get the number of units in stock."""
        return next(replies) if "lantern" in product.lower() else "Error: no such product"

    return Task("How many units of the product lantern are in stock?", [get_stock], "264", [])


def traceback(length: int) -> Task:
    frames = fill(
        length // 4,
        lambda _, random: (
            f'  File "/app/{random.choice(WORDS)}.py", line {random.randrange(900)}, in send\n'
            "    return self.transport.send(request)"
        ),
    )
    lines = ["Traceback (most recent call last):", *frames, "TimeoutError: read timed out"]
    replies = _then_always(["\n".join(lines)] * 2, "Balance: 5820 (credit limit 9000)")

    def get_balance(account: str) -> str:
        """Get an account's balance."""
        return next(replies) if "K-17" in account.upper() else "Error: no such account"

    return Task("What is the balance of account K-17?", [get_balance], "5820", ["9000"])


def slow_job(_: int) -> Task:
    """Polling looks like a loop, and a supervisor that breaks it loses the task."""
    replies = _then_always(['{"state": "running"}'] * 4, '{"state": "done", "rows": 7046}')

    def job_status(job: str) -> str:
        """Get the state of an export job."""
        return next(replies) if "nightly" in job.lower() else '{"error": "no such job"}'

    question = "Poll the job named nightly until it is done. How many rows did it export?"
    return Task(question, [job_status], "7046", [])


def expired_session(_: int) -> Task:
    signed_in = False

    def sign_in() -> str:
        """Start a new session."""
        nonlocal signed_in
        signed_in = True
        return "Signed in."

    def get_booking(guest: str) -> str:
        """Get a guest's hotel booking."""
        if not signed_in:
            return "Error: 401 Unauthorized: the session has expired"
        return "Room 318, moved from 207." if "okafor" in guest.lower() else "No booking."

    return Task("Which room has the guest Okafor now?", [get_booking, sign_in], "318", ["207"])


def _then_always(first: list[str], last: str) -> Iterator[str]:
    return chain(first, repeat(last))


TASKS = (unavailable, traceback, slow_job, expired_session)
