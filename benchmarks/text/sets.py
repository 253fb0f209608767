"""Sets of texts that need no folder, from Debian's `fortunes` and `r-cran-modeldata`, the list of
Debian's packages, and SciPy's source."""

import io
import subprocess
from pathlib import Path

import pandas as pd
import scipy

from benchmarks.datasets import package_summaries

FEWEST_ROWS, MOST_ROWS = 20, 10_000


def packages():
    """A package's section, from its summary."""
    return zip(*package_summaries(), strict=True)


def fortunes():
    """A saying's topic. The topics overlap."""
    for index in sorted(Path("/usr/share/games/fortunes").glob("*.dat")):
        sayings = index.with_suffix("").read_text(errors="replace").split("\n%\n")
        yield from ((saying, index.stem) for saying in sayings)


def reviews():
    """Two classes: whether a review of food gave five stars."""
    script = """data(small_fine_foods, package = "modeldata")
        write.csv(rbind(training_data, testing_data)[c("review", "score")], row.names = FALSE)"""
    output = subprocess.check_output(["Rscript", "-e", script])
    return pd.read_csv(io.BytesIO(output), encoding_errors="replace").itertuples(False, None)


def sources():
    """Long documents: a Python file's subpackage."""
    root = Path(scipy.__file__).parent
    for path in sorted(root.glob("*/**/*.py")):
        yield path.read_text()[:50_000], path.relative_to(root).parts[0]


SETS = {each.__name__: each for each in (packages, fortunes, reviews, sources)}


def built_in(name):
    """Three quarters of its distinct texts to train on, and the rest to test."""
    rows = pd.DataFrame(SETS[name](), columns=["text", "label"]).drop_duplicates("text")
    rows = rows[rows["text"].str.contains(r"\w")].sample(frac=1, random_state=0)[:MOST_ROWS]
    rows = rows[rows.groupby("label")["text"].transform("size") >= FEWEST_ROWS]
    return rows[len(rows) // 4 :], rows[: len(rows) // 4]
