"""Runs the README's shell commands, in order, in a copy of the checkout."""

import json
import os
import re
import subprocess
from contextlib import ExitStack

import pytest

from tests.checkout import ROOT, copy_checkout
from tests.commands import free_port, serving_command

pytestmark = pytest.mark.external

# A block of commands, and the reply that is shown right after it.
BLOCK = re.compile(r"```sh\n([^`]*)```\s*(?:```json\n([^`]*)```)?")
# A command goes on past a backslash, or while a quote is open.
COMMAND = re.compile(r"""(?:[^\n'"\\#]|\\[\s\S]|'[^']*'|"[^"]*")+|#.*""")
SERVER = re.compile(r"make run\b|\S*logitserve serve\b")
# The copy stands for the clone, and the container and the suite have their own tests.
SKIPPED = ("#", "git clone", "cd logitserve", "docker", "make test")
# Commands whose effect lasts for the rest of a terminal session.
LASTING = (". ", "source ", "export ")


def assert_shown(shown, real):
    """Whatever the README shows is in the real reply, to the digits that it gives."""
    if isinstance(shown, dict):
        for key, value in shown.items():
            assert_shown(value, real[key])
    elif isinstance(shown, list):
        for pair in zip(shown, real, strict=True):
            assert_shown(*pair)
    else:
        assert real == (pytest.approx(shown, abs=0.006) if isinstance(shown, float) else shown)


def test_the_readmes_commands_work(tmp_path):
    folder, port = copy_checkout(tmp_path), free_port()
    env = {key: value for key, value in os.environ.items() if not key.startswith(("MAKE", "VENV"))}
    env["PORT"] = str(port)
    readme = (ROOT / "README.md").read_text().replace(":8000", f":{port}")
    session, replies = [], []
    with ExitStack() as server:
        for block, reply in BLOCK.findall(readme):
            for line in map(str.strip, COMMAND.findall(block)):
                command = ["bash", "-o", "pipefail", "-ec", "\n".join([*session, line])]
                if line.startswith(LASTING):
                    session.append(line)
                elif SERVER.match(line):
                    server.close()
                    server.enter_context(serving_command(command, port, 600, cwd=folder, env=env))
                elif line and not line.startswith(SKIPPED):
                    output = subprocess.check_output(command, cwd=folder, env=env)
            if reply:
                replies.append((json.loads(reply), json.loads(output)))
    assert replies
    for shown, real in replies:
        assert_shown(shown, real)
