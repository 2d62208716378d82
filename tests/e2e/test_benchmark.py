import subprocess
import sys

from tests.e2e.terraform import REPOSITORY, TERRAFORM, tool


def test_the_smallest_benchmark_runs_and_finds_what_was_planted():
    tool(TERRAFORM)
    command = [sys.executable, "-m", "benchmarks", "--sizes=1000", "--repeats=1"]
    table = subprocess.check_output(command, cwd=REPOSITORY, text=True)
    assert "| 1,000: faster than Terraform |" in table
    assert "| States read again by a repeat scan | ≤ 0 | 0 | yes |" in table
    assert "| 155, one of each type | `driftd scan` |" in table
