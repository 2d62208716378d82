"""What reading a repository adds to a scan."""

import json
from pathlib import Path
from typing import Any

from benchmarks import measures
from benchmarks.estates import Shape, as_in_workload
from benchmarks.serving import Served

_INPUTS = """variable "workloads" {}
variable "machines" {
  default = {}
}
variable "prefix" {
  default = "vm"
}
variable "labels" {
  default = {}
}

locals {
  line    = "systemctl enable --now %s-%d.service || logger -t startup 'step %d failed'"
  steps   = { for key, each in var.workloads : key => [for n in range(22) : format(local.line, each.service, n, n)] }
  scripts = { for key, steps in local.steps : key => join("\\n", steps) }
  labels  = { for key, each in var.workloads : key => merge(var.labels, each.labels, { service = each.service }) }
}

"""
_WORKLOAD = {
    "zone": "us-central1-a",
    "machine": "n2-standard-2",
    "group_machine": "e2-small",
    "disk": {"type": "pd-ssd", "size": 50},
    "service": "ledger-api",
    "labels": {"env": "prod", "team": "payments", "cost-centre": "cc-1122334455"},
}
# For each type, how many a workload has, how their names start, and the rest of what `estate.tf` sets.
_DECLARED = {
    "google_compute_disk": (4, "data", """
  zone   = each.value.zone
  type   = each.value.disk.type
  size   = each.value.disk.size
  labels = local.labels[each.key]"""),
    "google_compute_instance": (4, "vm", """
  zone         = each.value.zone
  machine_type = each.value.machine
  tags         = ["ssh", "internal", each.value.labels.team]
  labels       = local.labels[each.key]
  metadata     = { enable-oslogin = "TRUE", startup-script = local.scripts[each.key] }
  boot_disk {
    initialize_params {
      image = "debian-cloud/debian-12"
    }
  }
  network_interface {
    network = "default"
    access_config {}
  }
  service_account {
    email  = "${each.value.service}@example.iam.gserviceaccount.com"
    scopes = ["cloud-platform"]
  }"""),
    "google_compute_instance_template": (1, "web", """
  machine_type = each.value.group_machine
  labels       = local.labels[each.key]
  metadata     = { startup-script = local.scripts[each.key] }
  disk {
    source_image = "debian-cloud/debian-12"
  }
  network_interface {
    network = "default"
  }"""),
    "google_compute_instance_group_manager": (1, "web", """
  zone               = each.value.zone
  base_instance_name = format("web-%06d", each.key)
  version {
    instance_template = google_compute_instance_template.web_0[each.key].self_link
  }
  named_port {
    name = "http"
    port = 80
  }"""),
}  # fmt: skip
_SWITCHED_OFF = """resource "google_compute_instance" "vm_{name}" {{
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
    """Time ``--repo`` less ``--state``, for a root whose modules have a file of a hundred lines for each resource.

    Together the files declare the whole estate, so the scan evaluates each resource and compares it with state.
    """
    root = states.with_name("repository")
    _write_code(root, shape)
    _write_state(root / "terraform.tfstate", json.loads(next(states.iterdir()).read_text()))
    plain, with_root = [], []
    for _ in range(turns):
        plain.append(measures.scan(cloud, states, shape, planted))
        with_root.append(measures.scan(cloud, root, shape, planted, "--repo"))
        judged = json.loads(root.with_name("report.json").read_text())["coverage"]["code"]
        if judged["resources_judged"] != shape.resources or judged["values_judged"] < 0.8 * judged["values"]:
            raise SystemExit(f"The scan of {shape} did not judge the code: {judged}")
    return measures.median(with_root).wall - measures.median(plain).wall


def _write_code(root: Path, shape: Shape) -> None:
    """Each module has one file for each of a workload's ten resources, and is given that workload."""
    files = [
        f'resource "{type_name}" "{name}_{nth}" {{\n  for_each = var.workloads\n'
        f'  name = format("{name}-%06d", each.key * {share} + {nth}){rest}\n}}\n\n'
        for type_name, (share, name, rest) in _DECLARED.items()
        for nth in range(share)
    ]
    calls = ['terraform {\n  backend "local" {}\n}\n']
    for module in range(shape.resources // 10):
        (folder := root / f"m{module}").mkdir(parents=True)
        for number, block in enumerate(files):
            others = "".join(_SWITCHED_OFF.format(name=f"spare_{number}_{each}") for each in range(4))
            (folder / f"{number}.tf").write_text(("" if number else _INPUTS) + block + others)
        given = f'    "{module}" = {as_in_workload(json.dumps(_WORKLOAD), module)}\n'
        calls.append(f'module "m{module}" {{\n  source = "./m{module}"\n  workloads = {{\n{given}  }}\n}}\n')
    (root / "main.tf").write_text("".join(calls))


def _write_state(path: Path, state: dict[str, Any]) -> None:
    """Give each object the address that the code has for it."""
    blocks: dict[tuple[str, ...], dict[str, Any]] = {}
    for resource in state["resources"]:
        share, name, _ = _DECLARED[resource["type"]]
        for each in resource["instances"]:
            workload, nth = divmod(each["index_key"], share)
            place = {"module": f"module.m{workload}", "type": resource["type"], "name": f"{name}_{nth}"}
            block = blocks.setdefault(tuple(place.values()), resource | place | {"instances": []})
            block["instances"].append(each | {"index_key": str(workload)})
    path.write_text(json.dumps(state | {"resources": list(blocks.values())}, indent=2))
