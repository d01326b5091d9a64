"""Work in parallel, with progress. Threads suffice: kernels, BLAS, zlib and hashing all release the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import TypeVar

Item = TypeVar("Item")
Output = TypeVar("Output")

Progress = Callable[[str, int], AbstractContextManager[Callable[[int], None]]]
"""Given a label and a total, it yields the function that is told of each further amount done."""

SECONDS_BETWEEN_CHECKS = 1.0


def no_progress(label: str, total: int) -> AbstractContextManager[Callable[[int], None]]:
    return nullcontext(lambda done: None)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Workers:
    jobs: int = 1
    progress: Progress = no_progress
    patience: float = 0.01
    """Seconds per item before a further thread joins in. Quicker items tend to be Python, which threads slow down."""
    executor: Executor | None = None
    """In place of this process's own threads."""
    require_alive: Callable[[], None] = lambda: None
    """Raises if the executor will never finish what it was given."""

    def batches(
        self,
        work: Callable[[Sequence[Item]], Output],
        items: Sequence[Item],
        size: int,
        label: str,
        outcome: Callable[[Future[Output]], Output] = Future.result,
    ) -> Iterator[tuple[int, Output]]:
        """`work` on each batch of `items`, as it finishes, with the position of the batch's first item."""
        batches = {start: items[start : start + size] for start in range(0, len(items), size)}
        with self.progress(label, len(items)) as advance:
            for start, output in self._finished(work, batches, outcome):
                yield start, output
                advance(len(batches[start]))

    def each(
        self, work: Callable[[Item], Output], items: Sequence[Item], label: str, size: int = 1
    ) -> dict[Item, Output]:
        """`work` on each item, by item and in their order."""
        done = dict(self.batches(lambda batch: [work(item) for item in batch], items, size, label))
        return dict(zip(items, (output for start in sorted(done) for output in done[start]), strict=True))

    def _finished(
        self,
        work: Callable[[Sequence[Item]], Output],
        batches: dict[int, Sequence[Item]],
        outcome: Callable[[Future[Output]], Output],
    ) -> Iterator[tuple[int, Output]]:
        if self.executor is None and min(self.jobs, len(batches)) <= 1:
            yield from ((start, work(batch)) for start, batch in batches.items())
            return
        executor = self.executor or ThreadPoolExecutor(self.jobs)
        waiting, running = deque(batches.items()), dict[Future[Output], int]()
        try:
            while waiting or running:
                self.require_alive()
                patience = SECONDS_BETWEEN_CHECKS
                if waiting and len(running) < self.jobs:
                    start, batch = waiting.popleft()
                    running[executor.submit(work, batch)] = start
                    patience = self.patience * len(batch)
                finished, _ = wait(running, patience, FIRST_COMPLETED)
                yield from ((running.pop(future), outcome(future)) for future in finished)
        finally:
            executor.shutdown(wait=False)
