import os
import shlex
from importlib.metadata import version

import pytest
import typer.main
from typer.testing import CliRunner

from logitserve.cli import app

COMMANDS = typer.main.get_command(app).commands


@pytest.mark.parametrize("name", COMMANDS)
def test_each_commands_help_has_examples_that_parse(name):
    lines = CliRunner().invoke(app, [name, "--help"]).output.splitlines()
    examples = [line for line in lines if line.strip().startswith(f"logitserve {name}")]
    assert examples
    for example in examples:
        COMMANDS[name].make_context(name, shlex.split(example)[2:])


def test_trains_options_are_grouped():
    sections = CliRunner().invoke(app, ["train", "--help"]).output.split("\n\n")
    titled = {section.partition(":")[0]: section for section in sections}
    for title, option in (("Columns", "--target"), ("Model", "--C"), ("Large data", "--memory")):
        assert f"  {option} " in titled[title]


def test_help_loads_no_heavy_library(cli):
    log = cli("--help", env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}).stderr
    loaded = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "pyarrow", "fastapi", "pydantic", "rich", "uvicorn"}


def test_version(cli):
    assert cli("--version").stdout == f"logitserve {version('logitserve')}\n"


def test_the_shell_can_complete_a_command(cli):
    request = {
        "_LOGITSERVE_COMPLETE": "complete_bash",
        "COMP_WORDS": "logitserve pr",
        "COMP_CWORD": "1",
    }
    assert cli(env={**os.environ, **request}).stdout.split() == ["predict", "promote"]
