"""A small invented incident, whose answer is spread over several files."""

from agents import function_tool

QUESTION = (
    "Why did checkout fail on 3 March? Name the change that caused it, the setting that it "
    "altered, the number of orders lost, and the release that mended it."
)
FACTS = ("CHG-418", "pool_size", "1274", "v5.2.1")
FILES = {
    "alerts.log": "09:02 search: slow, as on every Monday\n09:14 checkout: timeouts from orders-db",
    "changes.txt": "09:01 CHG-417 search: new synonyms\n09:12 CHG-418 orders-db: profile 'lean'",
    "profiles.toml": "[standard]\npool_size = 80\n\n[lean]\npool_size = 8",
    "orders.csv": "day,failed,placed again later\n2 March,3,3\n3 March,1900,626",
    "releases.txt": "v5.2.0 retries in checkout\nv5.2.1 orders-db is back on profile 'standard'",
}


@function_tool
def list_files() -> str:
    """List the files about the incident."""
    return "\n".join(FILES)


@function_tool
def read_file(name: str) -> str:
    """Read one of the files."""
    return FILES.get(name, f"There is no such file. The files are: {', '.join(FILES)}")


def score(answer: str) -> int:
    return sum(fact.lower() in answer.lower().replace(",", "") for fact in FACTS)
