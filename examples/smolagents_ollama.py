"""A smolagents agent that reads a heavy web page, with a local model and no word of Leadrope.

    pip install 'smolagents[openai]'
    leadrope run -- python examples/smolagents_ollama.py MODEL

MODEL is any model in your Ollama that can call tools. The page is made up here, so nothing is
fetched. When the agent ends, `leadrope run` prints the tokens that it saved.
"""

import os
import sys

from smolagents import OpenAIModel, ToolCallingAgent, tool


@tool
def visit_page(url: str) -> str:
    """Return the HTML of a web page.

    Args:
        url: The address of the page.
    """
    trackers = "".join(f"<script>track({n}, 'pixel', {{lazy: true}});</script>" for n in range(300))
    return (
        f"<!DOCTYPE html><html><head><title>Harbor store</title>{trackers}</head><body>"
        "<h1>Third quarter</h1><p>Revenue was 48,200 EUR.</p></body></html>"
    )


def main(model_name: str) -> None:
    model = OpenAIModel(
        model_name,
        api_base=os.environ.get("OPENAI_BASE_URL", "http://127.0.0.1:11434/v1"),
        api_key="unused",
        temperature=0,
        max_tokens=60,
    )
    agent = ToolCallingAgent([visit_page], model, max_steps=2, verbosity_level=0)
    # The stock prompt has about a thousand tokens, which a small model on a CPU reads slowly.
    agent.prompt_templates["system_prompt"] = "Use the tools. Finish by calling final_answer."
    print(agent.run("Visit https://harbor.example/q3 and tell me the revenue."))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
