"""Making results on other threads, a little before they are needed."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor


def ahead[T](jobs: Iterable[Callable[[], T]], workers: int) -> Iterator[T]:
    """The jobs' results, in order. `Executor.map` would run them all, and hold every result."""
    if not workers:
        yield from (job() for job in jobs)
        return
    with ThreadPoolExecutor(workers) as pool:
        started: deque[Future[T]] = deque()
        for job in jobs:
            started.append(pool.submit(job))
            if len(started) > 2 * workers:
                yield started.popleft().result()
        yield from (future.result() for future in started)
