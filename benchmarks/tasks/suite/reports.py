"""A sub-agent's long-winded report. It is fixed text, so that every arm is given the same one."""

from collections.abc import Sequence
from random import Random

from ..task import Task, Tool
from .filler import WORDS, fill, scatter


def stated(length: int) -> Task:
    findings = ["A blog guesses 1887, without a source.", "The town register gives 1893."]
    return Task(
        "Ask your coworker: in which year did the Aldwick bridge open?",
        [_coworker("The Aldwick bridge opened in 1893.", findings, length)],
        answer="1893",
        decoys=["1887"],
    )


def buried(length: int) -> Task:
    """The summary leaves the answer out."""
    findings = ["The north pier is 140 metres long.", "The south pier is 215 metres long."]
    return Task(
        "Ask your coworker: how many metres long is the south pier at Dunmere?",
        [_coworker("I found the survey of both piers at Dunmere.", findings, length)],
        answer="215",
        decoys=["140"],
    )


def corrected(length: int) -> Task:
    findings = [
        "The brochure says that the hall has 640 seats.",
        "Correction: the brochure is from before the renovation, which left 585 seats.",
    ]
    return Task(
        "Ask your coworker: how many seats has Lindqvist Hall today?",
        [_coworker("My sources on the hall disagree; see below.", findings, length)],
        answer="585",
        decoys=["640"],
    )


def compared(length: int) -> Task:
    findings = [
        "Arkon quotes 900, plus 250 for delivery.",
        "Belmar quotes 1050, with free delivery.",
        "Corvane quotes 980, plus 120 for delivery.",
    ]
    return Task(
        "Ask your coworker for the quotes for a pump. Which supplier is cheapest, with delivery?",
        [_coworker("Three suppliers sent quotes.", findings, length)],
        answer="Belmar",
        decoys=["Arkon", "Corvane"],
    )


def _coworker(summary: str, findings: Sequence[str], length: int) -> Tool:
    work = "\n".join(scatter(findings, fill(length * 9 // 10, _fruitless_step)))

    # CrewAI's name for delegation, by which Leadrope knows the result for a report.
    def ask_question_to_coworker(question: str) -> str:
        """Ask a research agent, and get its report."""
        return f"## Summary\n{summary}\n\n## Details\n{work}"

    return ask_question_to_coworker


def _fruitless_step(_: int, random: Random) -> str:
    place = random.choice(["archive", "library catalogue", "newsletter", "forum"])
    action = random.choice(["I searched", "Next I read through", "To be thorough, I checked"])
    outcome = random.choice(
        ["it had nothing on the subject", "it covered another region", "its pages would not load"]
    )
    return f"{action} the {random.choice(WORDS).title()} {place}, but {outcome}."


TASKS = (stated, buried, corrected, compared)
