"""What a command leaves on the disk and in the terminal."""

import os
import signal
import subprocess
import zipfile

from tests.servers import command_line, wait_until

HEADER = "sepal_length,sepal_width,petal_length,petal_width\n"
NEVER_FINISH = "import pathlib, time; pathlib.Path.replace = lambda *_: time.sleep(600)"


def test_sigterm_during_predict_leaves_nothing(iris_store, tmp_path):
    with zipfile.ZipFile(tmp_path / "rows.zip", "w") as archive:
        archive.writestr("rows.csv", HEADER + "5.1,3.5,1.4,0.2\n" * 2_000_000)
    arguments = ["predict", "iris", "rows.zip", "--store", iris_store, "--output", "out.csv"]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    command = command_line(*arguments, prelude=NEVER_FINISH)
    with subprocess.Popen(command, cwd=tmp_path, env=environment) as process:
        wait_until(lambda: any(tmp_path.glob("*.partial")))
        process.terminate()
    assert process.returncode == 128 + signal.SIGTERM
    assert [path.name for path in tmp_path.iterdir()] == ["rows.zip"]


def test_a_file_name_cannot_steer_the_terminal(cli, tmp_path):
    name = "a\x1b[2J\x9b.csv"
    (tmp_path / "d").mkdir()
    (tmp_path / "d" / f"{name}.bak").touch()
    (tmp_path / "d" / name).write_text("x,y\n" + "1,a\n5,b\n" * 20)
    (tmp_path / name).write_text("x,y\n99,a\n")
    runs = [
        cli("train", "d", "--target", "y", "--test", name),
        cli("predict", "d", name, "--version", 1, "--output", f"out{name}"),
        cli("evaluate", "d", name, "--version", 1),
        cli("train", name, "--name", "e", "--target", "z", status=2),
        cli("predict", "d", f"no{name}", "--version", 1, status=2),
    ]
    for run in runs:
        assert r"\x1b[2J" in run.stdout + run.stderr
        assert not {"\x1b", "\x9b"}.intersection(run.stdout + run.stderr)
