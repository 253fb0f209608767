"""python -m benchmarks.scaling [ROW]... prints the tables of docs/scaling.md."""

import sys

from distributed import LocalCluster

from benchmarks.scaling import disk, peaks, rounds, spark
from benchmarks.table import markdown
from logitserve.execution.machine import usable_cpus

ON_A_CLUSTER = {"spark": spark.compare, "rounds": rounds.measure}

known = [*peaks.ROWS, *disk.BOUNDS, *ON_A_CLUSTER]
names = sys.argv[1:] or known
if not set(names) <= set(known):
    sys.exit(f"the rows are {', '.join(known)}")
if rows := [name for name in names if name in peaks.ROWS]:
    markdown([peaks.measure(name) for name in rows])
if folders := [name for name in names if name in disk.BOUNDS]:
    print()
    markdown([disk.compare(name) for name in folders])
for name in (name for name in names if name in ON_A_CLUSTER):
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=usable_cpus(), threads_per_worker=1, **loopback) as cluster:
        print()
        markdown(ON_A_CLUSTER[name](cluster.scheduler_address))
