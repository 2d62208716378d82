terraform {
  required_providers {
    google = { source = "hashicorp/google", version = "7.33.0" }
  }
}

provider "google" {
  project                         = "acme"
  region                          = "us-central1"
  zone                            = "us-central1-a"
  poll_interval                   = "100ms"
  add_terraform_attribution_label = false
}

resource "google_compute_network" "main" {
  name                    = "main"
  auto_create_subnetworks = false
}

resource "google_compute_subnetwork" "main" {
  name          = "main"
  network       = google_compute_network.main.id
  ip_cidr_range = "10.0.0.0/24"
}

resource "google_compute_firewall" "office" {
  name          = "office"
  network       = google_compute_network.main.name
  source_ranges = ["10.1.0.0/16"]
  allow { protocol = "tcp" }
  # office
}

resource "google_compute_firewall" "tagged" {
  name        = "tagged"
  network     = google_compute_network.main.name
  source_tags = ["bastion"]
  allow { protocol = "tcp" }
}

resource "google_compute_firewall" "egress" {
  name               = "egress"
  network            = google_compute_network.main.name
  direction          = "EGRESS"
  destination_ranges = ["10.2.0.0/16"]
  allow { protocol = "tcp" }
}

resource "google_compute_network_firewall_policy" "global" {
  name = "global"
}

resource "google_compute_region_network_firewall_policy" "regional" {
  name = "regional"
}

resource "google_compute_firewall_policy" "organization" {
  parent     = "organizations/123"
  short_name = "organization"
}

resource "google_compute_backend_service" "api" {
  name = "api"
  # api
}

resource "google_compute_instance_template" "this" {
  for_each     = toset(["base", "relabelled", "rotated"])
  name         = each.key
  machine_type = "e2-small"
  tags         = ["web"]
  metadata     = { enable-oslogin = "TRUE" }
  labels       = { env = "prod" }
  disk { source_image = "debian-cloud/debian-12" }
  network_interface { network = google_compute_network.main.id }
}

resource "google_compute_instance_from_template" "opened" {
  name                     = "opened"
  source_instance_template = google_compute_instance_template.this["base"].id
}

resource "google_compute_instance_from_template" "pinned" {
  name                     = "pinned"
  source_instance_template = google_compute_instance_template.this["base"].id
  # pinned
}

resource "google_compute_resource_policy" "snapshots" {
  for_each = toset(["daily", "other"])
  name     = each.key
  snapshot_schedule_policy {
    schedule {
      daily_schedule {
        days_in_cycle = 1
        start_time    = "04:00"
      }
    }
  }
}

resource "google_compute_instance" "tuned" {
  name         = "tuned"
  machine_type = "e2-small"
  labels       = { env = "prod" }
  boot_disk {
    initialize_params {
      image             = "debian-cloud/debian-12"
      size              = 10
      provisioned_iops  = 3000
      resource_policies = [google_compute_resource_policy.snapshots["daily"].self_link]
    }
  }
  network_interface { network = google_compute_network.main.id }
}

resource "google_compute_disk" "data" {
  name   = "data"
  size   = 10
  labels = { env = "prod" }
}

resource "google_compute_snapshot" "data" {
  name        = "data"
  source_disk = google_compute_disk.data.name
  labels      = { env = "prod" }
}

resource "google_compute_target_pool" "old" {
  name = "old"
}

resource "google_compute_target_pool" "own" {
  name      = "own"
  instances = [google_compute_instance.tuned.self_link]
}

resource "google_compute_target_pool" "new" {
  name = "new"
}

resource "google_compute_region_instance_group_manager" "attached" {
  name               = "attached"
  base_instance_name = "attached"
  target_size        = 1
  version { instance_template = google_compute_instance_template.this["base"].id }
}

resource "google_compute_instance_group_manager" "detached" {
  name               = "detached"
  base_instance_name = "detached"
  target_size        = 1
  target_pools       = [google_compute_target_pool.new.id]
  version { instance_template = google_compute_instance_template.this["base"].id }
}

resource "google_compute_http_health_check" "this" {
  for_each = toset(["lost", "shared"])
  name     = each.key
}
