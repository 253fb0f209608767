"""What one training run may use: so much memory, and perhaps a cluster."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from logitserve.execution.machine import usable_cpus
from logitserve.execution.memory import MemoryBudget

if TYPE_CHECKING:
    from logitserve.execution.cluster import Cluster


@dataclass(frozen=True)
class Resources:
    budget: MemoryBudget
    cluster: "Cluster | None" = None

    @property
    def batch_memory(self) -> int:
        if self.cluster:
            return self.cluster.budget.batch_memory(max(self.cluster.threads.values()))
        return self.budget.batch_memory(usable_cpus())

    @property
    def solver_memory(self) -> int:
        """The workers build the solver's matrices, and the driver keeps them."""
        return min(self.budget.solver, (self.cluster or self).budget.solver)

    @property
    def design_memory(self) -> int:
        return min(self.budget.design, (self.cluster or self).budget.design)


UNBOUNDED = Resources(MemoryBudget(sys.maxsize))


@contextmanager
def claim(memory: str | None, address: str | None) -> Iterator[Resources]:
    """From the options of those names."""
    budget = MemoryBudget.of(memory)
    if memory:  # Arrow's own allocator is slow to give back what its threads have freed.
        import pyarrow as pa

        pa.set_memory_pool(pa.system_memory_pool())
    if address is None:
        yield Resources(budget)
        return

    from logitserve.execution.connecting import connect

    with connect(address, budget if memory else None) as cluster:
        yield Resources(budget, cluster)
