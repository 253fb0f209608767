"""python -m benchmarks.tables [TABLE]..."""

import sys

from benchmarks.table import markdown
from benchmarks.tables import commands, quality

known = [*commands.TABLES, *quality.TABLES]
names = sys.argv[1:] or known
if not set(names) <= set(known):
    sys.exit(f"the tables are {', '.join(known)}")
if timed := [name for name in names if name in commands.TABLES]:
    markdown([row for name in timed for row in commands.compare(name)])
    print()
if judged := [name for name in names if name in quality.TABLES]:
    markdown([quality.compare(name) for name in judged])
