"""driftd against Terraform, on the simulator. Run it with ``make bench``."""

from pathlib import Path

ROOT = Path(__file__).parents[1]
