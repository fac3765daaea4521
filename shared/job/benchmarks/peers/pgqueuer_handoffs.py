"""The peer of `hedgerow bench handoff`: chains of empty jobs on PgQueuer.

Each job commits the next one of its chain. The plan comes as JSON on standard input, because its
URL may have a password. The figures go to standard output as JSON.
"""

import asyncio
import json
import sys
import time
from dataclasses import dataclass
from importlib.metadata import version
from itertools import pairwise
from typing import Any

NOT_INSTALLED = 3

try:
    import asyncpg
    import uvloop
    from pgqueuer import AsyncpgPoolDriver, Job, Queries, QueueManager
except ImportError:
    sys.exit(NOT_INSTALLED)

# As many as hedgerow's pool has, and one more that PgQueuer keeps for notifications.
CONNECTIONS = 9


@dataclass
class Plan:
    url: str
    tasks: int
    idle_tasks: int
    handoffs: int
    batch: int


class Chains:
    """Starts chains of jobs, and notes when each job begins."""

    def __init__(self, queries: Queries, length: int) -> None:
        self.queries = queries
        self.length = length
        self.begun: list[float] = []
        self.unfinished = 0
        self.finished = asyncio.Event()

    async def work(self, job: Job) -> None:
        self.begun.append(time.perf_counter())
        place = (job.payload or b"")[0] + 1
        if place < self.length:
            await self.queries.enqueue("link", bytes([place]))
            return
        self.unfinished -= 1
        if self.unfinished == 0:
            self.finished.set()

    async def run(self, count: int) -> list[float]:
        """Returns the time of the start, and then that of each job."""
        self.finished.clear()
        self.unfinished, self.begun = count, [time.perf_counter()]
        first: list[bytes | None] = [bytes([0])] * count
        await self.queries.enqueue(["link"] * count, first, [0] * count)
        await self.finished.wait()
        return self.begun


async def keep_session(_: Any) -> None:
    """Saves the round trip with which asyncpg resets a connection after each statement."""


async def measure(chains: Chains, plan: Plan) -> dict[str, object]:
    await chains.run(1)
    gaps: list[float] = []
    for _ in range(plan.idle_tasks):
        times = await chains.run(1)
        gaps += [later - earlier for earlier, later in pairwise(times)]
    gaps.sort()
    times = await chains.run(plan.tasks)
    return {
        "version": version("pgqueuer"),
        "handoffs_per_s": round((len(times) - 1) / (times[-1] - times[0])),
        "idle_p50_ms": round(gaps[len(gaps) // 2] * 1000, 2),
        "idle_p99_ms": round(gaps[len(gaps) * 99 // 100] * 1000, 2),
    }


async def main(plan: Plan) -> None:
    pool = await asyncpg.create_pool(
        plan.url, min_size=CONNECTIONS, max_size=CONNECTIONS, reset=keep_session
    )
    queries = Queries(AsyncpgPoolDriver(pool))
    await queries.install()
    chains, manager = Chains(queries, plan.handoffs), QueueManager(queries)
    manager.entrypoint("link")(chains.work)
    async with asyncio.TaskGroup() as group:
        group.create_task(manager.run(batch_size=plan.batch))
        figures = await measure(chains, plan)
        manager.shutdown.set()
    await queries.uninstall()
    print(json.dumps(figures))


if __name__ == "__main__":
    uvloop.run(main(Plan(**json.load(sys.stdin))))
