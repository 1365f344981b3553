"""Start-up, many streams, many requests, long histories and hostile bodies."""

import asyncio
import gzip
import random
import statistics
import time
from collections.abc import Iterator

from benchmarks.launch import serve

from .rig import Json, Rig, frames, megabytes, records, request, step

TASK = {"role": "user", "content": "Add up the orders."}


async def start(rig: Rig) -> Json:
    seconds = []
    for _ in range(5):
        began = time.perf_counter()
        with serve("--upstream", rig.upstream) as proxy:
            seconds.append(time.perf_counter() - began)
            idle = megabytes(proxy)
    return {"seconds until ready": round(statistics.median(seconds), 2), "idle MB": idle}


async def streams(rig: Rig, count: int = 1_000, events: int = 40) -> Json:
    with serve("--upstream", rig.upstream) as proxy:

        async def intact(name: str) -> bool:
            received = [data async for data in rig.stream(proxy.url, name, events, 0.25)]
            return b"".join(received) == b"".join(frames(name, events))

        results = await asyncio.gather(*(intact(f"stream {n}") for n in range(count)))
        return {
            "open at once": rig.most_streams,
            "intact": sum(results),
            "peak MB": megabytes(proxy, "VmHWM"),
        }


async def soak(rig: Rig, count: int = 100_000) -> Json:
    """Each request brings a new conversation and a new result, which is rewritten and stored."""
    rng, failed, memory = random.Random(1), 0, []
    with serve("--upstream", rig.upstream, "--state-max-mb", "64") as proxy:

        async def work(numbers: Iterator[int]) -> None:
            nonlocal failed
            for n in numbers:
                task = {"role": "user", "content": f"Add up batch {n}."}
                status = await rig.post(proxy.url, request([task, *step(str(n), records(rng, 20))]))
                failed += status != 200
                if (n + 1) % (count // 10) == 0:
                    memory.append(megabytes(proxy))

        numbers = iter(range(count))
        await asyncio.gather(*(work(numbers) for _ in range(16)))
        contained = proxy.metrics().total("leadrope_failures_total")
    return {
        "requests": count,
        "failed": failed,
        "contained failures": contained,
        "MB at each tenth": memory,
    }


async def growth(rig: Rig) -> Json:
    """A history of 10 KB results: at first sight, and then one step at a time."""
    figures = {}
    for size, steps in (("400 KB", 40), ("4 MB", 400), ("40 MB", 4_000)):
        rng = random.Random(steps)
        history = [TASK, *(m for n in range(steps) for m in step(str(n), records(rng, 170)))]
        with serve("--upstream", rig.upstream) as proxy:
            idle, seconds = megabytes(proxy), []
            for n in range(6):
                body, began = request(history), time.perf_counter()
                if await rig.post(proxy.url, body) != 200:
                    raise RuntimeError(f"the {size} history was refused")
                seconds.append(time.perf_counter() - began)
                history += step(f"next{n}", records(rng, 170))
            figures[size] = {
                "first sight ms": round(1000 * seconds[0]),
                "next step ms": round(1000 * statistics.median(seconds[1:]), 1),
                "MB over idle": megabytes(proxy, "VmHWM") - idle,
            }
    return figures


async def hostile(rig: Rig) -> Json:
    """The longest gap in a stream that ticks every 10 ms, while each body is handled beside it."""

    def result(text: str) -> bytes:
        return request([TASK, *step("1", text)])

    bodies = {
        "nothing": result("ok"),
        "50,000 nested divs": result("<div>" * 50_000),
        "JSON nested 100,000 deep": b'{"messages":' + b"[" * 100_000 + b"]" * 100_000 + b"}",
        "a million spaces": result(" " * 1_000_000),
        "a 1.5 MB page": result(
            "<html><body>" + "<p>A <a href='/x'>link</a>, a word.</p>" * 40_000
        ),
        "a 20 MB result": result("row 17 of the export\n" * 1_000_000),
        "100,000 messages": request([TASK] * 100_000),
        "a 1 GB gzip bomb": gzip.compress(b" " * (1 << 24)) * 64,
    }
    figures = {}
    with serve("--upstream", rig.upstream) as proxy:
        for name, body in bodies.items():
            gaps: list[float] = []
            watcher = asyncio.create_task(_watch(rig, proxy.url, gaps))
            await asyncio.sleep(0.3)
            began = time.perf_counter()
            status = await rig.post(
                proxy.url, body, {"Content-Encoding": "gzip"} if "gzip" in name else None
            )
            took = time.perf_counter() - began
            await asyncio.sleep(0.3)
            watcher.cancel()
            figures[name] = {
                "status": status,
                "ms": round(1000 * took),
                "longest gap ms": round(1000 * max(gaps)),
            }
    return figures


async def _watch(rig: Rig, url: str, gaps: list[float]) -> None:
    previous = None
    async for _ in rig.stream(url, "beside", 6_000, 0.01):
        now = time.perf_counter()
        gaps.append(now - (previous or now))
        previous = now
