"""An estate with one resource of each type, as the real provider recorded it for the catalog.

It has no drift. Each IAM type and part has a parent of its own, which is the worst case for driftd.
"""

import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.measures import DRIFTD, Run, median, served_run
from benchmarks.serving import served
from driftd.sim import Simulator
from scripts.generate.catalog.probe import NEWEST, probe, start_terraform


@dataclass(frozen=True)
class EveryType:
    types: int
    scan: Run
    terraform: Run


def measure(folder: Path, repeats: int) -> EveryType:
    (folder / "probe").mkdir()
    probed = probe(NEWEST, folder / "probe")
    with served(partial(probed.estate, of_each=1)) as cloud, Simulator() as unused:
        tool = start_terraform(cloud, folder, NEWEST)
        tool.state.write_text(probed.estate(unused, of_each=1))
        output = folder / "report.json"
        scan = [*DRIFTD, "scan", "--state", tool.state, "--endpoint", cloud.url, "--format=json", "--output", output]
        # The templates name images that were made up.
        scan.append("--disable=template-image-missing")
        plan = [tool.program, "plan", "-refresh-only"]
        ours, theirs = [], []
        # The first turn fills the cache, and does not count.
        for _ in range(repeats + 1):
            ours.append(served_run(cloud, scan, 0))
            if len(json.loads(output.read_text())["coverage"]["compared"]) != len(probed.readings):
                raise SystemExit("The scan did not compare every type.")
            theirs.append(served_run(cloud, plan, 0, cwd=tool.folder, env=tool.environment))
    return EveryType(len(probed.readings), median(ours[1:]), median(theirs[1:]))
