"""Everything that Leadrope does to a request, by the name that reports use and `off` takes."""

BEHAVIOURS = {
    "file": "A file's line numbers lose their padding",
    "wrapped": "A payload is taken out of the JSON or the repr that escapes it",
    "terminal": "Colours and the earlier states of progress bars go",
    "json": "JSON is written more briefly",
    "search_hits": "Hits are grouped under their file",
    "search_results": "Web search results lose their markup",
    "listing": "Files are grouped under their folder",
    "snapshot": "A browser's accessibility tree is compacted",
    "log": "Passing tests and lines of one shape are counted",
    "html": "A web page becomes Markdown",
    "base64": "Binary data is cut",
    "repeat": "A result that equals an earlier one becomes one sentence",
    "notes": "A note tells the agent that it is stuck",
    "recall": "The model gets a tool that reads back what was cut",
    "compaction": "Old results become stubs",
    "cache_markers": "Claude is asked to cache the prompt",
    "tool_order": "Tools go in the order that the conversation began with",
    "handoffs": "What one agent hands to another is audited",
    "supervisor": "The supervisor model is asked, if one is named",
}
