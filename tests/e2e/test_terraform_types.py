"""One resource of every type that driftd compares, as the real provider records it.

`google_compute_instance_from_machine_image` is absent: only google-beta has it, and conda-forge has no google-beta.
"""

import copy

from tests.e2e.terraform import scan

ESTATE = """
terraform {
  required_providers {
    google = { source = "hashicorp/google", version = "7.33.0" }
  }
}

provider "google" {
  project       = "acme"
  region        = "us-central1"
  zone          = "us-central1-a"
  poll_interval = "100ms"
}

locals {
  labels = { env = "prod" }
}

resource "google_compute_disk" "it" {
  name   = "it"
  image  = "debian-cloud/debian-12"
  labels = local.labels
}

resource "google_compute_region_disk" "it" {
  name          = "it"
  size          = 200
  replica_zones = ["us-central1-a", "us-central1-b"]
  labels        = local.labels
}

resource "google_compute_image" "it" {
  name        = "it"
  source_disk = google_compute_disk.it.id
  labels      = local.labels
}

resource "google_compute_snapshot" "it" {
  name        = "it"
  source_disk = google_compute_disk.it.name
  labels      = local.labels
}

resource "google_compute_instance" "it" {
  name         = "plain"
  machine_type = "e2-small"
  labels       = local.labels
  boot_disk {
    initialize_params {
      image = "debian-cloud/debian-12"
    }
  }
  network_interface {
    network = "default"
  }
}

resource "google_compute_instance_template" "it" {
  name         = "it"
  machine_type = "e2-small"
  labels       = { env = "prod", origin = "template" }
  disk {
    source_image = "debian-cloud/debian-12"
  }
  network_interface {
    network = "default"
  }
}

resource "google_compute_region_instance_template" "it" {
  name         = "it"
  machine_type = "e2-small"
  labels       = local.labels
  disk {
    source_image = "debian-cloud/debian-12"
  }
  network_interface {
    network = "default"
  }
}

resource "google_compute_instance_from_template" "it" {
  name                     = "from-template"
  source_instance_template = google_compute_instance_template.it.self_link_unique
  labels                   = local.labels
}

resource "google_compute_target_pool" "it" {
  name = "it"
}

resource "google_compute_instance_group_manager" "it" {
  name               = "it"
  base_instance_name = "zonal"
  target_size        = 1
  target_pools       = [google_compute_target_pool.it.id]
  version {
    instance_template = google_compute_instance_template.it.self_link_unique
  }
}

resource "google_compute_region_instance_group_manager" "it" {
  name               = "it"
  base_instance_name = "regional"
  target_size        = 2
  target_pools       = [google_compute_target_pool.it.self_link]
  version {
    instance_template = google_compute_region_instance_template.it.id
  }
}

resource "google_compute_address" "it" {
  name   = "it"
  labels = local.labels
}

resource "google_compute_global_address" "it" {
  name   = "it"
  labels = local.labels
}

resource "google_compute_forwarding_rule" "it" {
  name       = "it"
  ip_address = google_compute_address.it.id
  port_range = "80"
  target     = google_compute_target_pool.it.id
  labels     = local.labels
}

resource "google_compute_url_map" "it" {
  name = "it"
  default_url_redirect {
    https_redirect = true
    strip_query    = false
  }
}

resource "google_compute_target_http_proxy" "it" {
  name    = "it"
  url_map = google_compute_url_map.it.id
}

resource "google_compute_global_forwarding_rule" "it" {
  name       = "it"
  ip_address = google_compute_global_address.it.address
  port_range = "80"
  target     = google_compute_target_http_proxy.it.id
  labels     = local.labels
}

resource "google_compute_security_policy" "it" {
  name   = "it"
  labels = local.labels
}

resource "google_compute_router" "it" {
  name    = "it"
  network = "default"
  bgp {
    asn = 16550
  }
}

resource "google_compute_interconnect_attachment" "it" {
  name                     = "it"
  type                     = "PARTNER"
  edge_availability_domain = "AVAILABILITY_DOMAIN_1"
  router                   = google_compute_router.it.id
  labels                   = local.labels
}
"""

GLOBAL = "projects/acme/global"
REGION = "projects/acme/regions/us-central1"
ZONE = "projects/acme/zones/us-central1-a"

PATHS = {
    "address": f"{REGION}/addresses/it",
    "disk": f"{ZONE}/disks/it",
    "forwarding_rule": f"{REGION}/forwardingRules/it",
    "global_address": f"{GLOBAL}/addresses/it",
    "global_forwarding_rule": f"{GLOBAL}/forwardingRules/it",
    "image": f"{GLOBAL}/images/it",
    "instance": f"{ZONE}/instances/plain",
    "instance_from_template": f"{ZONE}/instances/from-template",
    "instance_group_manager": f"{ZONE}/instanceGroupManagers/it",
    "instance_template": f"{GLOBAL}/instanceTemplates/it",
    "interconnect_attachment": f"{REGION}/interconnectAttachments/it",
    "region_disk": f"{REGION}/disks/it",
    "region_instance_group_manager": f"{REGION}/instanceGroupManagers/it",
    "region_instance_template": f"{REGION}/instanceTemplates/it",
    "security_policy": f"{GLOBAL}/securityPolicies/it",
    "snapshot": f"{GLOBAL}/snapshots/it",
    "target_pool": f"{REGION}/targetPools/it",
}
UNLABELLED = {"instance_group_manager", "region_instance_group_manager", "target_pool"}
# The provider records no numeric ID for these, so state cannot tell them from their replacements.
WITHOUT_ID = {"global_address", "image", "interconnect_attachment", "security_policy", "target_pool"}


def relabel(world, path):
    world[path].get("properties", world[path])["labels"]["env"] = "test"


def recreate(world, path):
    world[path]["id"] = str(int(world[path]["id"]) + 1)


def delete(world, path):
    del world[path]


# One test, since the apply takes longer than all of the scans.
def test_every_type_is_silent_once_applied_and_caught_when_relabelled_recreated_or_deleted(sim, terraform):
    terraform.write(ESTATE)
    terraform.init("7.33.0")
    terraform.apply()
    applied = copy.deepcopy(sim.world)

    clean = scan(sim, "--state", terraform.state)
    assert clean.outcome == (0, [])
    assert {f"google_compute_{kind}" for kind in PATHS} <= clean.report["coverage"]["compared"].keys()
    assert scan(sim, "--state", terraform.show_json()).outcome == (0, [])

    for check, change, exempt in [
        ("label-drift", relabel, UNLABELLED),
        ("resource-replaced", recreate, WITHOUT_ID),
        ("resource-missing", delete, set()),
    ]:
        sim.world = copy.deepcopy(applied)
        changed = {path: f"google_compute_{kind}.it" for kind, path in PATHS.items() if kind not in exempt}
        for path in changed:
            change(sim.world, path)

        result = scan(sim, "--state", terraform.state)

        assert result.outcome == (1, [(check, path) for path in sorted(changed)])
        assert {finding["resource"]: finding["address"] for finding in result.report["findings"]} == changed
