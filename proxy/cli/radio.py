"""`leadrope radio`, for shell agents and people."""

import sys
from collections.abc import Iterable
from typing import Annotated, Any

import typer

from ..settings import Settings
from .options import AsJson, Key, Url, with_settings
from .process import run_loop
from .remote import Remote
from .terminal import CommandError, inert, one_line, print_json, say, tell

app = typer.Typer(help="Send and read the messages of a run's agents.", rich_markup_mode=None)

Run = Annotated[str, typer.Option(envvar="LEADROPE_RUN", metavar="ID", help="The run's id.")]
Speaker = Annotated[
    str, typer.Option("--as", envvar="LEADROPE_AGENT", metavar="NAME", help="Your name in the run.")
]


@app.callback(invoke_without_command=True)
def _group(context: typer.Context) -> None:
    if not context.invoked_subcommand:
        print(context.get_help())


@app.command()
@with_settings("state")
def create(
    settings: Settings,
    thread: str,
    participants: list[str],
    run: Run,
    url: Url = None,
    key: Key = "",
    as_json: AsJson = False,
) -> None:
    """Create a thread, or add participants to one."""
    body = {"name": thread, "participants": _names(participants)}
    created = run_loop(Remote.of(settings, url, key).call("runs", run, "threads", body=body))
    if as_json:
        print_json(created)
    else:
        say(_title(created))


@app.command()
@with_settings("state")
def send(
    settings: Settings,
    thread: str,
    content: Annotated[str, typer.Argument(help="The message, or - for standard input.")],
    sender: Speaker,
    run: Run,
    mention: Annotated[
        list[str] | None, typer.Option(metavar="NAME,NAME", help="Who gets it at their next step.")
    ] = None,
    url: Url = None,
    key: Key = "",
    as_json: AsJson = False,
) -> None:
    """Post a message, and return once it is stored."""
    if content == "-":
        content = sys.stdin.buffer.read().decode(errors="replace").strip()
    body = {"sender": sender, "content": content, "mentions": _names(mention or ())}
    sent = run_loop(
        Remote.of(settings, url, key).call("runs", run, "threads", thread, "messages", body=body)
    )
    if as_json:
        print_json(sent)
    else:
        say(f"Sent to {thread}, mentioning {', '.join(sent['mentions']) or 'no one'}.")


@app.command()
@with_settings("state")
def wait(
    settings: Settings,
    agent: Speaker,
    run: Run,
    timeout: Annotated[float, typer.Option(min=0, max=300, metavar="SECONDS")] = 30,
    url: Url = None,
    key: Key = "",
    as_json: AsJson = False,
) -> None:
    """Wait to be mentioned, then print your threads. Exits with 1 if no mention comes."""
    query = {"agent": agent, "timeout": str(timeout)}
    heard = run_loop(
        Remote.of(settings, url, key).call("runs", run, "mentions", query=query, waits=timeout)
    )
    if as_json:
        print_json(heard)
    elif heard["mentions"]:
        show_threads(heard["threads"], new=[message["id"] for message in heard["mentions"]])
    if not heard["mentions"]:
        raise CommandError(f"no one mentioned {agent} within {timeout:g} seconds", 1)


@app.command()
@with_settings("state")
def read(
    settings: Settings,
    run: Run,
    thread: Annotated[str, typer.Argument(help="Only this thread.", show_default=False)] = "",
    url: Url = None,
    key: Key = "",
    as_json: AsJson = False,
) -> None:
    """Print the run's threads. Mentions stay to be delivered."""
    threads = run_loop(Remote.of(settings, url, key).call("runs", run, "threads"))["threads"]
    chosen = [each for each in threads if thread in ("", each["name"])]
    if thread and not chosen:
        known = ", ".join(each["name"] for each in threads) or "none"
        raise CommandError(f"There is no thread named {thread!r}. Known threads: {known}.")
    if as_json:
        print_json({"threads": chosen})
    elif chosen:
        show_threads(chosen)
    else:
        tell(f"this key has no thread in run {run}")


def show_threads(threads: list[dict[str, Any]], new: Iterable[str] = ()) -> None:
    for thread in threads:
        say(_title(thread))
        for message in thread["messages"]:
            mentions = "".join(f" @{name}" for name in message["mentions"])
            mark = " (new)" if message["id"] in new else ""
            # Deeper than a sender's name, so that content cannot pass for another message.
            content = inert(message["content"]).replace("\n", "\n      ")
            print(f"  {one_line(message['sender'] + mentions)}{mark}: {content}")


def _title(thread: dict[str, Any]) -> str:
    return f"Thread {thread['name']}: {', '.join(thread['participants'])}"


def _names(given: Iterable[str]) -> list[str]:
    return [name for each in given for name in each.split(",") if name.strip()]
