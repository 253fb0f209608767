"""The server's log: a JSON object on each line of standard error, or plain text on a terminal."""

import json
import logging
import sys
import traceback
from datetime import UTC, datetime


class Formatter(logging.Formatter):
    """Values in a message such as "Loaded %(model)s" become keys of their own."""

    def format(self, record: logging.LogRecord) -> str:
        message, trace = record.getMessage().strip(), ""
        if record.exc_info and (error := record.exc_info[1]):
            # An exception's own text is left out, as it may quote a feature's value.
            trace = "".join(traceback.format_tb(error.__traceback__)) + type(error).__name__
        if sys.stderr.isatty():
            return f"{message}\n{trace}".strip()
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "pid": record.process,
            "message": message,
            **(record.args if isinstance(record.args, dict) else {}),
            **({"traceback": trace} if trace else {}),
        }
        return json.dumps(line, default=str)


def start_logging(*, access_log: bool) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(Formatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.captureWarnings(True)
    logging.getLogger("logitserve").setLevel(logging.INFO)
    # uvicorn warns of each malformed request, which would let any client fill the log.
    logging.getLogger("uvicorn.error").setLevel(logging.ERROR)
    logging.getLogger("uvicorn.access").setLevel(logging.INFO)
    logging.getLogger("uvicorn.access").propagate = access_log
