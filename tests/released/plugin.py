"""A plugin as a user of the first release wrote it. Its wording, unlike Leadrope's, stays put."""

from leadrope.policies.case import Case, Finding
from leadrope.policies.purify import Context, Purified


def drop_notice(text: str, context: Context) -> Purified | None:
    body, notice, _ = text.partition("\n-- Legal notice --\n")
    if not notice or context.failed:
        return None
    marker = context.cut(f"notice of {context.call.values['url']} omitted")
    return Purified(f"{body}\n{marker}", kind="mail", lossy=True)


def explain_rate_limit(case: Case) -> Finding | None:
    step = case.step
    if not step.observation.text.startswith("Slow down"):
        return None
    facts = step.tool, step.call.values["url"], len(case.earlier), step.observation.failed
    return Finding("error", "Wait a minute ({}, {}, {} earlier, failed: {}).".format(*facts))


PURIFIERS = [drop_notice]
POLICIES = [explain_rate_limit]
