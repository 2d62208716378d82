"""Serve a world file until interrupted: `python -m driftd.sim WORLD.json`."""

import argparse
import contextlib
import json
import sys
import threading
from pathlib import Path

from driftd.sim import Simulator


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m driftd.sim", description="Simulate Google Cloud on loopback.")
    parser.add_argument("world", type=Path, help="JSON map from relative resource path to API body")
    parser.add_argument("--port", type=int, default=0, help="default: any free port")
    parser.add_argument("--latency", type=float, default=0.0, metavar="SECONDS", help="delay before each response")
    parser.add_argument("--page-size", type=int, default=500, help="most items on a page (default: 500)")
    args = parser.parse_args()
    if args.page_size < 1:
        parser.error("--page-size must be at least 1")

    try:
        world = json.loads(args.world.read_bytes())
    except (OSError, ValueError) as error:
        parser.error(f"cannot read {args.world}: {error}")
    if not isinstance(world, dict) or not all(isinstance(body, dict) for body in world.values()):
        parser.error(f"{args.world} is not a map from resource path to API body")

    try:
        simulator = Simulator(world, page_size=args.page_size, latency=args.latency, port=args.port)
    except (OSError, OverflowError) as error:
        parser.error(f"cannot listen on port {args.port}: {error}")
    with contextlib.suppress(KeyboardInterrupt), simulator:
        sys.stdout.write(f"{simulator.url}\n")
        sys.stdout.flush()
        threading.Event().wait()


if __name__ == "__main__":
    main()
