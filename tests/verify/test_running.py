"""How a command is run. These programs have no pipeline, so the first run is the only one."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import tfmigrate
from tests.runtimes import interpreter
from tests.verify.tools import invoke, verify, write_project
from tfmigrate.verify.workspace import Workspace

LARGE = b"x" * (2 << 20)
PROBE = Path(tfmigrate.__file__).parent / "verify" / "probe"


@pytest.fixture(params=["py2", "tf1", "present"])
def python(request):
    return sys.executable if request.param == "present" else interpreter(request.param)


def test_the_probe_is_valid_in_every_python(python):
    check = "import sys\nfor name in sys.argv[1:]: compile(open(name).read(), name, 'exec')"
    subprocess.run([python, "-c", check, *PROBE.glob("*.py")], check=True)


def test_writes_stay_out_of_the_project(tmp_path, python):
    program = """
        import io, os, shutil
        print(os.path.islink("data/a"), len(open("../beside/table").read()))
        open("data/a", "w").write("new")
        with open("data/b", "ab") as out:
            out.write(b"!")
        io.open("data/c", "r+b").write(b"!")
        os.write(os.open("data/d", os.O_WRONLY), b"!")
        open("alias/small", "w").write("new")
        open("data/made", "w").write("new")
        print("sizes %d %d" % (os.path.getsize("data/a"), os.path.getsize("data/b")))
        shutil.rmtree("data")
    """
    files = {"main.py": program, "data/small": b"old"} | {f"data/{name}": LARGE for name in "abcd"}
    project = write_project(tmp_path / "project", files)
    (project / "alias").symlink_to(project / "data")
    write_project(tmp_path / "beside", {"table": "12345"})
    given = {path: path.read_bytes() for path in project.rglob("*") if path.is_file()}

    error = verify(project, "--", python, "main.py").error

    assert "has no pipeline" in error
    assert "True" in error and "5" in error and f"sizes 3 {len(LARGE) + 1}" in error
    assert {path: path.read_bytes() for path in project.rglob("*") if path.is_file()} == given


def test_a_write_that_gets_past_the_probe_is_reported(tmp_path):
    write_project(tmp_path, {"large": LARGE})
    errors = verify(tmp_path, "--", "sh", "-c", "echo >> large").report["errors"]
    assert "large changed during the run" in errors[-1]["message"]


def test_many_small_files_are_not_all_copied(tmp_path, monkeypatch):
    monkeypatch.setattr("tfmigrate.verify.workspace.COPY_BUDGET", 25)
    project = write_project(tmp_path / "project", {f"{n}.png": bytes(10) for n in range(5)} | {"z.py": "pass"})
    workspace = Workspace(project, tmp_path / "scratch" / "old")
    workspace.fill({})
    assert sorted(path.name for path in workspace.copy.iterdir() if not path.is_symlink()) == ["0.png", "1.png", "z.py"]


def test_an_older_copy_borrows_data_but_not_code(tmp_path):
    old = write_project(tmp_path / "old", "import os; print(sorted(os.listdir('.')))")
    new = write_project(tmp_path / "new", {"main.py": "raise SystemExit(3)", "added.py": "", "rows.csv": ""})
    assert "['main.py', 'rows.csv']" in verify(new, "--before", old, "--", sys.executable, "main.py").error


@pytest.mark.parametrize(
    ("folder", "path", "script", "runs_in"),
    [
        ("top", "src", "src/main.py", "top"),
        ("top", "src", "main.py", "src"),
        ("top/src", "..", "main.py", "src"),
        ("elsewhere", "../top/src", "main.py", "src"),
    ],
)
def test_the_command_runs_where_its_script_is_found(tmp_path, folder, path, script, runs_in):
    write_project(tmp_path, {"top/src/main.py": "import os; print('in', os.getcwd())", "elsewhere/note": ""})
    assert verify(tmp_path / folder, path, "--", sys.executable, script).error.endswith(f"/{runs_in}")


def test_imports_come_from_the_copy_and_sitecustomize_still_runs(tmp_path, monkeypatch, python):
    old = write_project(tmp_path / "old", {"main.py": "import model", "src/model.py": "print('old model')"})
    new = write_project(tmp_path / "new", {"main.py": "", "src/model.py": "print('new model')"})
    site = write_project(tmp_path / "site", {"sitecustomize.py": "print('own start-up')"})
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, [new / "src", site])))
    assert verify(new, "--before", old, "--", python, "main.py").error.endswith("own start-up\nold model")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ([sys.executable, "-c", "raise ValueError('no data')"], "exit code 1\n.*ValueError: no data"),
        ([sys.executable, "-c", "pass"], "has no pipeline"),
        ([sys.executable, "-I", "-c", "pass"], "probe did not load"),
        (["./missing"], "cannot run ./missing"),
    ],
)
def test_a_run_without_a_pipeline_is_an_error(tmp_path, command, message):
    result = verify(tmp_path, "--", *command)
    assert (result.exit_code, result.report["verdict"]) == (2, "failed")
    assert all(part in result.error for part in message.split(".*"))


LINGERING = """
    import os, subprocess, sys, time
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(300)"], start_new_session=True)
    with open(sys.argv[1] + ".part", "w") as out:
        out.write("%d %d %s" % (os.getpid(), child.pid, os.getcwd()))
    os.rename(sys.argv[1] + ".part", sys.argv[1])
    time.sleep(300)
"""


def assert_nothing_is_left(record):
    *processes, folder = record.read_text().split(maxsplit=2)
    for status in (Path("/proc", process, "status") for process in processes):
        assert not status.exists() or "zombie" in status.read_text()
    assert not os.path.exists(folder)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_timeout_leaves_nothing_behind(tmp_path):
    project = write_project(tmp_path / "project", LINGERING)
    result = verify(project, "--timeout", 3, "--", sys.executable, "main.py", tmp_path / "record")
    assert result.exit_code == 2
    assert "timed out after 3 s" in result.error
    assert_nothing_is_left(tmp_path / "record")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_being_terminated_leaves_nothing_behind(tmp_path):
    project, record = write_project(tmp_path / "project", LINGERING), tmp_path / "record"
    command = [sys.executable, "-m", "tfmigrate", "verify", "--", sys.executable, "main.py", record]
    with subprocess.Popen(command, cwd=project, env=os.environ | {"PYTHONPATH": str(PROBE.parents[2])}) as process:
        while not record.exists() and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(signal.SIGTERM)
    assert process.returncode == 130
    assert_nothing_is_left(record)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "after `--`"),
        ([".", "python", "main.py"], "after `--`"),
        (["--before", ".", "--", "python"], "present code itself"),
        (["--before", "..", "--select", "hoist-op", "--", "python"], "do not apply"),
        (["--after-python", "./missing", "--", "python"], "not an executable"),
    ],
)
def test_usage_errors(tmp_path, arguments, message):
    result = invoke(tmp_path, *arguments)
    assert result.exit_code == 2
    assert message in result.stderr


def test_the_help_says_that_it_runs_the_program(tmp_path):
    assert "This runs your program" in invoke(tmp_path, "--help").stdout
