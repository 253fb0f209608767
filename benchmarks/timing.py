"""The one way that both sides are timed."""

import time

ENOUGH_SECONDS = 0.3
MOST_RUNS = 50


def best_time(work, runs=1):
    """The least time of `runs` calls, or of more if they are short, and the last result."""
    times = []
    while len(times) < runs or (sum(times) < ENOUGH_SECONDS and len(times) < MOST_RUNS):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result
