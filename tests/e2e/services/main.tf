terraform {
  required_providers {
    google = { source = "hashicorp/google", version = "7.33.0" }
  }
}

provider "google" {
  project = "acme"
  region  = "us-central1"
  zone    = "us-central1-a"
}

# Picks the second value wherever one is given, to change those settings in place.
variable "revised" {
  default = false
}

locals {
  labels       = { env = var.revised ? "test" : "prod" }
  organisation = "organizations/123456789012"
  # The test writes these two files.
  certificate = file("certificate.pem")
  private_key = file("key.pem")
}

resource "google_compute_network" "main" {
  name                    = "main"
  auto_create_subnetworks = false
}

resource "google_compute_network" "partner" {
  name                    = "partner"
  auto_create_subnetworks = false
}

resource "google_compute_subnetwork" "apps" {
  name          = "apps"
  network       = google_compute_network.main.id
  ip_cidr_range = "10.0.0.0/24"

  secondary_ip_range {
    range_name    = "pods"
    ip_cidr_range = "10.4.0.0/16"
  }
}

resource "google_compute_subnetwork" "data" {
  name          = "data"
  network       = google_compute_network.main.name
  ip_cidr_range = "10.0.1.0/24"
}

resource "google_compute_instance" "app" {
  count        = 2
  name         = "app-${count.index}"
  machine_type = "e2-small"

  boot_disk {
    initialize_params {
      image = "debian-cloud/debian-12"
    }
  }
  network_interface {
    subnetwork = google_compute_subnetwork.apps.id
  }
  lifecycle {
    ignore_changes = [resource_policies]
  }
}

resource "google_compute_health_check" "http" {
  name = "http"
  http_health_check {
    port = 80
  }
}

resource "google_compute_region_health_check" "http" {
  name = "http"
  http_health_check {
    port = 80
  }
}
