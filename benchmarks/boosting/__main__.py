"""python -m benchmarks.boosting accuracy [TABLE]... | million [PROGRAM]... | serving"""

import argparse
from pathlib import Path

from benchmarks.boosting import accuracy, million, serving

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("part", choices=["accuracy", "million", "serving"])
parser.add_argument("names", nargs="*", metavar="NAME", help="only these tables, or programs")
parser.add_argument("--data", type=Path, help="a folder of TABLE/train.csv and TABLE/test.csv")
parser.add_argument("--ebm", action="store_true", help="also fit an explainable boosting machine")
parser.add_argument("--rows", type=int, default=1_000_000)
arguments = parser.parse_args()
if arguments.part == "accuracy":
    accuracy.main(arguments.data, arguments.names, with_ebm=arguments.ebm)
elif arguments.part == "million":
    million.main(arguments.rows, arguments.names)
else:
    serving.main()
