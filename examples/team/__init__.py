"""AgentRadio's team protocol, on the OpenAI Agents SDK."""
