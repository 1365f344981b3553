"""How the coding agents that people run in a terminal write their results."""

from .conventions import Framework, Marker
from .headings import HEADING

_NOT_FOUND = r"File (?:not found: |does not exist\.)"
# Gemini CLI and its fork, Qwen Code, end a command's output with whichever of these lines apply.
_SHELL_TAIL = (
    r"(?:\nError: \(none\))?(?:\nExit Code: \S{1,12})?(?:\nSignal: \S{1,12})?"
    r"(?:\nBackground PIDs: .{0,100})?(?:\nProcess Group PGID: \S{1,12})?"
)
_CODEX_FIELD = (
    r"(?:Chunk ID: |Wall time:? |Exit code: |Original token count: |Total output lines: "
    r"|Process (?:exited with code|running with session ID) )"
)

CODING_AGENTS = (
    Framework(
        "Codex",
        envelopes=(
            (rf"(?:{_CODEX_FIELD}.{{1,40}}\n){{2,6}}Output:\n?", ""),
            (r"Script (?:completed|failed)\nWall time.{1,40}\nOutput:\n?", ""),
        ),
        errors=(r"Script failed\n", r"apply_patch verification failed"),
    ),
    Framework(
        "Claude Code",
        envelopes=(
            (r"Exit code:? -?\d{1,10}\n", ""),
            (
                r"\[Subagent hand-back\] .{0,1000}\n",
                r"(?:\nagentId: .{0,200})?(?:\n<usage>[^<]{0,200}</usage>)?",
            ),
        ),
        errors=(_NOT_FOUND,),
        silences=(r"[(<\[]?(?i:(?:\w+ ){0,5}(?:no|without) (?:output|content)[\w ]*\.?)[)>\]]?",),
        delegations=(r"Task", r"Agent"),
        reports=(r"\A\[Subagent hand-back\] ",),
        summaries=(r"This session is being continued from a previous conversation",),
    ),
    Framework(
        "OpenCode",
        envelopes=(
            (
                r"<path>.{1,1000}</path>\n<type>file</type>\n<content>\n?",
                r"(?:\n\n\((?:End of file|Showing lines|Output capped).{0,200}\))?\n</content>",
            ),
            (r"<task id=.{1,200}>\n<task_result>\n", r"\n</task_result>\n</task>"),
        ),
        errors=(_NOT_FOUND, r"Could not find oldString"),
        reports=(r"\A<task id=.{1,200}>\n<task_result>\n",),
    ),
    Framework(
        "Gemini CLI",
        envelopes=(
            (r"<untrusted_context>\n(?:Output: )?", rf"{_SHELL_TAIL}\n</untrusted_context>"),
            (r"Output: ", rf"(?=(?s:.*)\nProcess Group PGID: ){_SHELL_TAIL}"),
            (r"Subagent '[^'\n]{1,80}' finished\.\nTermination Reason: \w{1,40}\nResult:\n", ""),
        ),
        silences=(r"\(empty\)",),
        errors=(_NOT_FOUND, r"Tool execution denied by policy"),
        delegations=(r"invoke_agent",),
    ),
    Framework(
        "Qwen Code",
        envelopes=(
            (
                r"Command: (?s:.{1,20000}?)\nDirectory: .{1,1000}\nOutput: ",
                rf"(?=(?s:.*)\nExit Code: ){_SHELL_TAIL}",
            ),
        ),
        errors=(_NOT_FOUND, r"Failed to edit, "),
        delegations=(r"agent",),
    ),
    Framework(
        "Cline",  # see also `headings`
        envelopes=(
            (rf"(?:{HEADING.pattern})?Command executed\b.{{0,1000}}(?:\nOutput:\n?|\Z)", ""),
            (HEADING.pattern, ""),
        ),
        statuses=(r"Command executed .{0,1000} Exit code: (-?\d{1,10})",),
        errors=(r"The tool execution failed",),
        silences=(r"\(tool did not return anything\)",),
    ),
    Framework(
        "OpenHands",
        silences=(r"\[(?:Current working directory|Python interpreter): .*\]",),
    ),
    Framework(
        "aider",
        observations=(
            Marker(
                r"\AI ran this command:\n\n(?P<command>(?s:.{1,2000}?))"
                r"\n\nAnd got this output:\n\n",
            ),
        ),
        notices=(
            r"I committed the changes with git hash ",
            r"I updated the files\.",
            r"I have \*added these files to the chat\*",
            r"I am not sharing (?:any files|the full contents of any files)",
            r"Here are (?:summaries of some files|some READ ONLY files)",
        ),
    ),
)
