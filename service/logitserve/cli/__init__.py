"""The command line. A command imports what it needs when it runs, so that --help is instant."""

import atexit
import gc
import logging
import signal
import sys
from typing import Annotated, NoReturn

import typer

from logitserve.cli.drift import drift
from logitserve.cli.evaluate import evaluate
from logitserve.cli.help import GroupedHelp
from logitserve.cli.models import models
from logitserve.cli.predict import predict
from logitserve.cli.promote import promote
from logitserve.cli.rollback import rollback
from logitserve.cli.serve import serve
from logitserve.cli.text import escaped
from logitserve.cli.train import train
from logitserve.errors import InputError, LogitserveError
from logitserve.options import command_line

BAD_PATH = (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError)

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (train, serve, predict, evaluate, drift, models, promote, rollback):
    app.command(cls=GroupedHelp)(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"logitserve {version('logitserve')}")
        raise typer.Exit


@app.callback()
def _start(
    context: typer.Context,
    _version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """From a file of labelled rows to a production classifier API in two commands.

    \b
    Example:
      logitserve train penguins.csv --target species
      logitserve serve penguins
    """
    context.with_resource(command_line())
    if context.invoked_subcommand != "serve":  # The server sets up its own structured log.
        log = logging.getLogger("logitserve")
        log.setLevel(logging.INFO)
        handler = logging.StreamHandler()
        handler.setFormatter(_Escaping())
        log.addHandler(handler)
        # By default these end the process at once, and would leave its temporary files behind.
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, lambda number, _: sys.exit(128 + number))


class _Escaping(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return escaped(super().format(record))


def main() -> None:
    atexit.register(gc.freeze)  # Spares a last collection over every imported module.
    try:
        app(prog_name="logitserve")
    except InputError as error:
        _fail(error, 2)
    except BAD_PATH as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else error, 2)
    except (LogitserveError, OSError) as error:
        _fail(error, 1)
    except ModuleNotFoundError as error:
        _fail(f"this command needs {error.name}, which is not installed here", 1)
    except MemoryError:
        _fail("out of memory", 1)


def _fail(message: object, status: int) -> NoReturn:
    print(escaped(f"Error: {message}"), file=sys.stderr)
    sys.exit(status)
