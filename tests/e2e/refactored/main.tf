# The case "broad", written another way. A plan from that case's state changes nothing.

terraform {
  required_providers {
    google = { source = "hashicorp/google", version = "7.33.0" }
  }
}

provider "google" {
  project = "acme-shop"
  region  = "us-central1"
  zone    = "us-central1-a"
  default_labels = {
    owner = "platform"
  }
}

# The default is wrong, and the value comes from the environment.
variable "asn" {
  default = 65000
}

locals {
  env       = "prod"
  labels    = { env = local.env }
  tiers     = { web = "10.0.0.0/20", db = "10.0.16.0/20" }
  pods      = { web = 8, db = 9 }
  probers   = ["130.211.0.0/22", "35.191.0.0/16"]
  web_tag   = "web"
  disks     = 2
  disk_size = 25
  is_fast   = true
  health    = { port = "80", path = "healthz" }
  minutes   = 2
  services  = ["jobs", "api"]
}

resource "google_compute_network" "shop" {
  name                    = "main"
  auto_create_subnetworks = "false"
  description             = null
}

moved {
  from = google_compute_network.main
  to   = google_compute_network.shop
}

resource "google_compute_subnetwork" "tier" {
  for_each      = local.tiers
  name          = each.key
  ip_cidr_range = each.value
  network       = "projects/acme-shop/global/networks/main"
  secondary_ip_range {
    range_name    = format("%s-pods", each.key)
    ip_cidr_range = "10.${local.pods[each.key]}.0.0/16"
  }
}

module "web_firewall" {
  source  = "./modules/firewall"
  name    = "web"
  sources = local.probers
  targets = [local.web_tag]
  rules   = [{ protocol = "icmp" }, { protocol = "TCP", ports = [80, 443, "8000-8080"] }]
}

moved {
  from = google_compute_firewall.web
  to   = module.web_firewall.google_compute_firewall.this
}

resource "google_compute_route" "egress" {
  count            = 1
  name             = "egress"
  network          = google_compute_network.shop.name
  dest_range       = "0.0.0.0/0"
  next_hop_gateway = "projects/acme-shop/global/gateways/default-internet-gateway"
  priority         = 1 # See override.tf.
  tags             = [local.web_tag, "web"]
}

resource "google_compute_router" "main" {
  name    = "main"
  network = "main"
  bgp {
    asn = var.asn
  }
}

# The test takes this out of state.
resource "google_compute_target_pool" "web" {
  name = "web"
}

import {
  to = google_compute_target_pool.web
  id = "projects/acme-shop/regions/us-central1/targetPools/web"
}

removed {
  from = google_compute_address.lb
  lifecycle {
    destroy = false
  }
}

removed {
  from = google_compute_forwarding_rule.web
  lifecycle {
    destroy = false
  }
}

resource "google_compute_disk" "data" {
  count  = local.disks
  name   = "data-${count.index}"
  type   = local.is_fast ? "pd-ssd" : "pd-standard"
  size   = local.disk_size * 2
  labels = local.labels
}

module "db" {
  source       = "./modules/machine"
  count        = 2
  name         = "db-${count.index}"
  machine_type = "n2-standard-2"
  tags         = ["db"]
  labels       = merge(local.labels, { role = "db" })
  disk         = google_compute_disk.data[count.index].id
  subnetwork   = google_compute_subnetwork.tier["db"].id
  account      = { name = "db" }
}

moved {
  from = google_compute_instance.db[0]
  to   = module.db[0].google_compute_instance.this
}

moved {
  from = google_compute_instance.db[1]
  to   = module.db[1].google_compute_instance.this
}

resource "google_compute_health_check" "http" {
  name               = "http"
  check_interval_sec = 5
  timeout_sec        = 4
  http_health_check {
    port         = local.health.port
    request_path = "/${local.health.path}"
  }
  lifecycle {
    ignore_changes = [timeout_sec]
  }
}

resource "google_compute_region_instance_template" "web" {
  name_prefix  = "web-"
  machine_type = "e2-medium"
  disk {
    source_image = "debian-cloud/debian-12"
  }
  lifecycle {
    ignore_changes = all
  }
}

resource "google_compute_region_instance_group_manager" "web" {
  name               = "web"
  base_instance_name = local.web_tag
  target_size        = 3
  target_pools       = [google_compute_target_pool.web.id]
  version {
    instance_template = google_compute_region_instance_template.web.self_link
  }
  auto_healing_policies {
    health_check      = "projects/acme-shop/global/healthChecks/http"
    initial_delay_sec = local.minutes * 60
  }
}

module "app" {
  source     = "./modules/service"
  for_each   = toset(local.services)
  name       = each.key
  subnetwork = google_compute_subnetwork.tier["web"].id
}

moved {
  from = module.service
  to   = module.app
}

resource "google_compute_backend_service" "api" {
  name          = "api"
  protocol      = "HTTP"
  health_checks = ["https://www.googleapis.com/compute/v1/projects/acme-shop/global/healthChecks/http"]
  backend {
    group = module.app["api"].instance_group
  }
}
