import os
import subprocess
import sys

import pytest

START = "import os, sys; from driftd.runtime.logs import configure, log; configure('info')"


def run(code, **streams):
    # With this variable, Python would keep no failed write to try again at its exit.
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    return subprocess.run([sys.executable, "-c", f"{START}\n{code}"], env=variables, text=True, **streams)


@pytest.mark.parametrize(
    "breakage",
    [
        pytest.param("os.dup2(os.open('/dev/full', os.O_WRONLY), 2)", id="full disk"),
        pytest.param("reader, writer = os.pipe(); os.dup2(writer, 2); os.close(reader)", id="closed pipe"),
        "os.close(2)",
        "sys.stderr.close()",
        "sys.stderr = None",
    ],
)
def test_a_log_that_cannot_be_written_changes_neither_the_work_nor_the_exit_code(breakage):
    ended = run(f"{breakage}\nlog.error('lost'); log.error('lost'); print('went on')", stdout=subprocess.PIPE)
    assert (ended.returncode, ended.stdout) == (0, "went on\n")


def test_logging_resumes_once_there_is_room():
    code = "kept = os.dup(2); os.dup2(os.open('/dev/full', os.O_WRONLY), 2); log.info('lost')\n"
    ended = run(code + "os.dup2(kept, 2); log.info('kept')", stderr=subprocess.PIPE)
    assert (ended.returncode, ended.stderr.count("\n"), '"kept"' in ended.stderr) == (0, 1, True)
