"""The three ways to reach the model, and what each one spends."""

from dataclasses import dataclass, replace

from benchmarks.launch import Proxy, serve

from .agent import Limits, solve
from .endpoint import Endpoint
from .logbook import Row
from .task import Task

ARMS = ("direct", "rules", "supervisor")
_RUN = "task"


@dataclass(frozen=True)
class Bench:
    endpoint: Endpoint
    limits: Limits
    supervisor_model: str
    supervisor_timeout: float

    def attempt(self, task: Task, arm: str) -> Row:
        if arm == "direct":
            return solve(task, self.endpoint, self.limits)
        flags = ["--upstream", self.endpoint.base_url]
        if arm == "supervisor":
            flags += ["--supervisor-model", self.supervisor_model]
            flags += ["--supervisor-timeout", str(self.supervisor_timeout)]
        # A proxy for each task, so that its counters are that task's alone.
        with serve(*flags) as proxy:
            proxied = replace(self.endpoint, base_url=proxy.base_url(_RUN, "solver"))
            return solve(task, proxied, self.limits) | self._accounts(proxy)

    def _accounts(self, proxy: Proxy) -> Row:
        run = proxy.run(_RUN, self.endpoint.api_key)["totals"]
        total = proxy.metrics().total
        return {
            # The endpoint's counts for every call, with those that the agent never sees.
            "tokens": run["input_tokens"] + run["output_tokens"],
            "overhead": int(total("leadrope_overhead_tokens_total")),
            "interventions": int(total("leadrope_interventions_total")),
            "supervised": run["supervised"],
            "supervisor_failures": int(total("leadrope_failures_total", part="supervisor")),
        }
