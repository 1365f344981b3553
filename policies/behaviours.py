"""Everything that Leadrope does to a request, by the name that reports use and `off` takes."""

BEHAVIOURS = {
    "html": "A web page becomes Markdown",
    "json": "JSON is written more briefly",
    "log": "Lines of one shape are folded",
    "notes": "A note tells the agent that it is stuck",
    "recall": "The model gets a tool that reads back what was cut",
    "compaction": "Old results become stubs",
    "cache_markers": "Claude is asked to cache the prompt",
    "tool_order": "Tools go in the order that the conversation began with",
    "handoffs": "What one agent hands to another is audited",
    "supervisor": "The supervisor model is asked, if one is named",
}
