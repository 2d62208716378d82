"""A small estate with drift in it, served by the simulator."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import chdir, closing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from driftd.config.load import validate
from driftd.config.schema import Config
from driftd.engine.pipeline import Scanner
from driftd.ledger.database import Database
from driftd.model.findings import Finding
from driftd.model.report import Report
from driftd.repair import flows
from driftd.repair.planning import RepairFilter
from driftd.sim import Simulator

NOTICE = "This is a simulated estate on local APIs. Nothing reaches Google."


@contextmanager
def simulated_estate(**settings: object) -> Iterator[Config]:
    """Serve the estate, and yield settings that scan it. The user's own config file and variables are ignored."""
    with chdir(Path(__file__).parent), Simulator(json.loads(Path("world.json").read_bytes())) as simulator:
        yield validate({"states": ["shop.tfstate"], "compute": {"endpoint": simulator.url}, **settings}, "Flags")


def with_short_fixes(report: Report) -> Report:
    """Drop the flags that lead `driftd fix` to the simulator, which is gone by the time that anyone could use them."""

    def shortened(finding: Finding) -> Finding:
        advice = finding.advice_parts
        commands = tuple(command[: command.index("--apply") + 1] for command in advice.fix.commands)
        return replace(finding, advice_parts=replace(advice, fix=replace(advice.fix, commands=commands)))

    return replace(report, findings=tuple(map(shortened, report.findings)))


def repair(settings: Config, finding_id: str) -> Report:
    """Repair a finding as `driftd fix` does, with a ledger that is then thrown away."""
    with tempfile.TemporaryDirectory(prefix="driftd-demo-") as folder:
        ledger = Database(Path(folder, "ledger.db"))
        with closing(Scanner(settings, ledger)) as scanner:
            wanted = RepairFilter(findings=[finding_id])
            return flows.propose_repairs(scanner, ledger, wanted, now=datetime.now(UTC)).apply()
