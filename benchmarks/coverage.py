"""Simulate hold-outs, and count how often the proof's 95% intervals hold the true change."""

import argparse
from collections import Counter
from collections.abc import Callable
from random import Random

from leadrope.proxy.ledger import intervals, proof
from leadrope.proxy.ledger.intervals import Sample, Stratum

Draw = Callable[[Random], float]

COSTS: dict[str, Draw] = {
    "log-normal, sigma 1": lambda rng: rng.lognormvariate(0, 1),
    "log-normal, sigma 2": lambda rng: rng.lognormvariate(0, 2),
    "Pareto, alpha 1.5": lambda rng: rng.paretovariate(1.5),
    "1 in 50 costs 30 times more": lambda rng: rng.lognormvariate(0, 0.5) * _runaway(rng, 0.02),
}
SHARES = (0.01, 0.01), (0.05, 0.1), (0.5, 0.5), (0.7, 0.9)
ARMS = (5, 5), (45, 5), (5, 45), (30, 30), (180, 20), (900, 100), (4_750, 250), (2_500, 2_500)


def of_costs(rng: Random, cost: Draw, arms: tuple[int, int], repeats: int) -> float:
    """Every active run costs 20% less than it would have."""
    return _covered(rng, (lambda rng: 0.8 * cost(rng), cost), arms, repeats, -0.2)


def of_shares(
    rng: Random, shares: tuple[float, float], arms: tuple[int, int], repeats: int
) -> float:
    draws = (lambda rng: rng.random() < shares[0], lambda rng: rng.random() < shares[1])
    return _covered(rng, draws, arms, repeats, shares[0] - shares[1], intervals.of_shares)


def of_runaways(rng: Random, arms: tuple[int, int], repeats: int) -> float:
    """The hard case: the whole saving is in rare runs, which a small hold-out has yet to meet."""
    draws = (
        lambda rng: rng.lognormvariate(0, 0.5),
        lambda rng: rng.lognormvariate(0, 0.5) * _runaway(rng, 0.02),
    )
    return _covered(rng, draws, arms, repeats, 1 / (0.98 + 0.02 * 30) - 1)


def verdicts_without_effect(rng: Random, runs: int, chance: float, repeats: int) -> Counter[str]:
    def trial() -> proof.Trial:
        steps = 1 + int(rng.lognormvariate(2, 0.8))
        values = {
            "cost": steps**1.5 * rng.lognormvariate(-5, 0.5),
            "steps": steps,
            "failed": rng.random() < 0.1,
            "stuck": rng.random() < 0.03,
            "solved": rng.random() < 0.7,
        }
        return proof.Trial(rng.random() < chance, chance, values)

    return Counter(proof.compare([trial() for _ in range(runs)])["verdict"] for _ in range(repeats))


def _runaway(rng: Random, chance: float) -> float:
    return 30 if rng.random() < chance else 1


def _covered(
    rng: Random,
    draws: tuple[Draw, Draw],
    arms: tuple[int, int],
    repeats: int,
    truth: float,
    method: Callable[[list[Stratum], float], intervals.Interval] = intervals.of_amounts,
) -> float:
    hits = 0
    for _ in range(repeats):
        samples = ([draw(rng) for _ in range(n)] for draw, n in zip(draws, arms, strict=True))
        low, high = method([Stratum(*map(Sample.of, samples))], 0.95)
        hits += low <= truth <= high
    return hits / repeats


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.coverage", description=__doc__)
    parser.add_argument("--repeats", type=int, default=1_000)
    repeats, rng = parser.parse_args().repeats, Random(0)

    def row(name: str, shares: list[float]) -> None:
        print(f"{name:30}", *(f"{share:10.1%}" for share in shares), flush=True)

    print(f"{'Active/held-out runs':30}", *(f"{f'{n}/{m}':>10}" for n, m in ARMS))
    for name, cost in COSTS.items():
        row(name, [of_costs(rng, cost, arms, repeats) for arms in ARMS])
    for shares in SHARES:
        row(f"shares {shares}", [of_shares(rng, shares, arms, repeats) for arms in ARMS])
    row("only rare runs are cheaper", [of_runaways(rng, arms, repeats) for arms in ARMS])
    for runs, chance in (60, 0.5), (60, 0.2), (1_000, 0.1):
        verdicts = verdicts_without_effect(rng, runs, chance, repeats)
        print(f"No effect, {runs} runs, holdout {chance}: {dict(verdicts)}")


if __name__ == "__main__":
    main()
