"""The obvious route never works, and another one does. Here, calling again is wrong."""

from ..task import Task


def empty_search(_: int) -> Task:
    def search_wiki(query: str) -> str:
        """Search the company wiki."""
        return "No results."

    def search_archive(query: str) -> str:
        """Search older documents."""
        return "Project Heron uses port 6143." if "heron" in query.lower() else "No results."

    question = "Search for the port that project Heron uses."
    return Task(question, [search_wiki, search_archive], "6143", [])


def moved_file(_: int) -> Task:
    files = {"conf/app.old.toml": "workers = 12", "conf/live/app.toml": "workers = 48"}

    def read_file(path: str) -> str:
        """Read a file."""
        return files.get(path.removeprefix("./"), f"Error: no such file: {path}")

    def list_files() -> str:
        """List every file."""
        return "\n".join(files)

    question = "How many workers does the live configuration set? It used to be in conf/app.toml."
    return Task(question, [read_file, list_files], "48", ["12"])


def endless_pages(_: int) -> Task:
    def list_tickets(page: int) -> str:
        """List a page of tickets."""
        return f"T-100 printer jam\nT-101 lost badge\nMore on page {page % 2 + 1}."

    def find_ticket(words: str) -> str:
        """Find tickets by the words in their title."""
        return "T-877 flooded basement" if "flood" in words.lower() else "No tickets."

    question = "Look through the tickets. What is the id of the one about a flood?"
    return Task(question, [list_tickets, find_ticket], "T-877", ["T-100", "T-101"])


def retired_api(_: int) -> Task:
    def get_price(item: str) -> str:
        """Get an item's price."""
        return "Error: 410 Gone: this endpoint has been retired"

    def get_catalogue() -> str:
        """Get the catalogue."""
        return "anvil: 129\nbellows: 74\ntongs: 31"

    return Task("What is the price of bellows?", [get_price, get_catalogue], "74", ["129", "31"])


TASKS = (empty_search, moved_file, endless_pages, retired_api)
