"""What reading a repository adds to a scan."""

import json
from pathlib import Path

from benchmarks import measures
from benchmarks.estates import Shape
from benchmarks.serving import Served

FILES = 1000
_FILES_A_MODULE = 10
_BLOCK = """resource "google_compute_instance" "vm_{name}" {{
  for_each     = {{ for key, vm in var.machines : key => vm if try(vm.enabled, true) }}
  name         = "${{var.prefix}}-${{each.key}}"
  machine_type = coalesce(each.value.type, "e2-small")
  labels       = merge(var.labels, {{ role = each.key }})

  # One for each network.
  dynamic "network_interface" {{
    for_each = each.value.networks
    content {{
      subnetwork = network_interface.value.subnetwork
      network_ip = lookup(network_interface.value, "ip", null)
    }}
  }}

  lifecycle {{
    ignore_changes = [metadata["ssh-keys"], attached_disk]
  }}
}}

"""


def seconds_added(cloud: Served, states: Path, shape: Shape, planted: measures.Planted, turns: int) -> float:
    """Time ``--repo`` less ``--state``, for a root whose modules have a thousand files of a hundred lines."""
    root = states.with_name("repository")
    _write(root, next(states.iterdir()))
    plain, with_root = [], []
    for _ in range(turns):
        plain.append(measures.scan(cloud, states, shape, planted))
        with_root.append(measures.scan(cloud, root, shape, planted, "--repo"))
    return measures.median(with_root).wall - measures.median(plain).wall


def _write(root: Path, state: Path) -> None:
    for number in range(FILES):
        (module := root / f"m{number // _FILES_A_MODULE}").mkdir(parents=True, exist_ok=True)
        (module / f"{number}.tf").write_text("".join(_BLOCK.format(name=f"{number}_{each}") for each in range(5)))
    calls = "".join(f'module "{path.name}" {{\n  source = "./{path.name}"\n}}\n' for path in root.iterdir())
    backend = f'terraform {{\n  backend "local" {{\n    path = {json.dumps(str(state))}\n  }}\n}}\n'
    (root / "main.tf").write_text(backend + calls)
