"""python -m benchmarks.scaling [ROW]... prints the tables of docs/scaling.md.

The row mixed.csv takes as long as all the others, so it runs only when named.
"""

import sys

from distributed import LocalCluster

from benchmarks.scaling import disk, rounds, spark
from benchmarks.table import markdown
from logitserve.execution.machine import usable_cpus

ON_A_CLUSTER = {"spark": spark.compare, "rounds": rounds.measure}

known = [*disk.BOUNDS, *ON_A_CLUSTER]
names = sys.argv[1:] or [name for name in known if name != "mixed.csv"]
if not set(names) <= set(known):
    sys.exit(f"the rows are {', '.join(known)}")
if folders := [name for name in names if name in disk.BOUNDS]:
    markdown([disk.compare(name) for name in folders])
for name in (name for name in names if name in ON_A_CLUSTER):
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=usable_cpus(), threads_per_worker=1, **loopback) as cluster:
        print()
        markdown(ON_A_CLUSTER[name](cluster.scheduler_address))
