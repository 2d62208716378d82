"""An estate with one resource of each type, as the real provider recorded it for the catalog."""

import json
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from benchmarks.measures import DRIFTD, Run, median, run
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

        def timed(command: list, **options: object) -> Run:
            cloud.take_requests()
            return replace(run(command, 0, **options), requests=cloud.take_requests())

        # The templates name images that were made up.
        ours = median(timed([*scan, "--disable=template-image-missing"]) for _ in range(repeats))
        if len(json.loads(output.read_text())["coverage"]["compared"]) != len(probed.readings):
            raise SystemExit("The scan did not compare every type.")
        plan = [tool.program, "plan", "-refresh-only"]
        theirs = median(timed(plan, cwd=tool.folder, env=tool.environment) for _ in range(repeats))
    return EveryType(len(probed.readings), ours, theirs)
