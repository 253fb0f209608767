import logging
from typing import Annotated, Literal

import typer
from typer import Option

from logitserve.cli.options import DEFAULT_STORE, Name, Store, Strict, reads_files
from logitserve.cli.text import shown
from logitserve.io.options import Reading

MOST_KINDS_SHOWN = 10


@reads_files
def predict(
    name: Name,
    data: Annotated[
        list[str], typer.Argument(metavar="DATA...", help="Files, folders, or - for stdin.")
    ],
    output: Annotated[
        str | None,
        Option("--output", "-o", metavar="FILE", help="Write here, not to standard output."),
    ] = None,
    format: Annotated[
        Literal["csv", "tsv", "jsonl", "parquet"] | None,
        Option(help="By default, what the output's name says, or else csv."),
    ] = None,
    version: Annotated[
        int | None, Option(metavar="N", help="A stored version, not the live one.")
    ] = None,
    top_k: Annotated[
        int | None, Option(min=1, metavar="K", help="Add the K likeliest classes.")
    ] = None,
    min_confidence: Annotated[
        float | None,
        Option(min=0, max=1, metavar="P", help="Leave a prediction below this empty."),
    ] = None,
    explain: Annotated[
        bool, Option("--explain", help="Add each field's part in the prediction.")
    ] = False,
    raw_scores: Annotated[
        bool, Option("--raw-scores", help="Add each one-vs-rest classifier's own probability.")
    ] = False,
    warnings: Annotated[
        bool | None,
        Option(help="Always or never add a column of warnings. By default, if there are any."),
    ] = None,
    strict: Strict = None,
    store: Store = DEFAULT_STORE,
    *,
    reading: Reading,
) -> None:
    """Score files: their own columns, then the prediction and each class's probability.

    \b
    Example:
      logitserve predict penguins new.csv --output scored.csv
    """
    from logitserve.model.answer import Options
    from logitserve.model.warning_kinds import strict_kinds
    from logitserve.store import load
    from logitserve.workflows.predict import predict_files

    model = load(name, store, version)
    options = Options(top_k, min_confidence, explain, raw_scores, strict=strict_kinds(strict))
    output = None if str(output) == "-" else output
    totals = predict_files(model, data, reading, options, output, format, warnings)
    log = logging.getLogger("logitserve")
    if output is not None:
        log.info(f"Wrote {totals.rows:,} row{'s' * (totals.rows != 1)} to {shown(output)}.")
    if totals.first_warning:
        log.warning(f"Warnings: {totals.warnings.total():,}. First: {shown(totals.first_warning)}")
        for (field, kind), count in totals.warnings.most_common(MOST_KINDS_SHOWN):
            log.warning(f"  {count:,} {kind}{f' in {shown(field)}' if field else ''}")
