"""A small estate with drift in it, served by the simulator."""

import json
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

from driftd.config.load import validate
from driftd.config.schema import Config
from driftd.sim import Simulator

NOTICE = "This is a simulated estate on a local Compute API. Nothing reaches Google."


@contextmanager
def simulated_estate(**settings: object) -> Iterator[Config]:
    """Serve the estate, and yield settings that scan it. The user's own config file and variables are ignored."""
    with chdir(Path(__file__).parent), Simulator(json.loads(Path("world.json").read_bytes())) as simulator:
        yield validate({"states": ["shop.tfstate"], "compute": {"endpoint": simulator.url}, **settings}, "Flags")
