terraform {
  required_providers {
    google = { source = "hashicorp/google", version = "7.33.0" }
  }
}

provider "google" {
  project        = "bench-000"
  region         = "us-central1"
  zone           = "us-central1-a"
  default_labels = { owner = "platform" }
}

# Four VMs and four disks to each template and MIG.
variable "tenths" {
  type    = number
  default = 1
}

locals {
  labels = { env = "prod", team = "payments", cost-centre = "cc-1122334455", service = "ledger-api" }
  script = join("\n", [for step in range(22) : "systemctl enable --now service-${step}.service || logger -t startup 'step ${step} failed'"])
}

resource "google_compute_disk" "data" {
  count  = var.tenths * 4
  name   = format("data-%06d", count.index)
  type   = "pd-ssd"
  size   = 50
  labels = local.labels
}

resource "google_compute_instance" "vm" {
  count        = var.tenths * 4
  name         = format("vm-%06d", count.index)
  machine_type = "n2-standard-2"
  tags         = ["ssh", "internal", "payments"]
  labels       = local.labels
  metadata     = { enable-oslogin = "TRUE", startup-script = local.script }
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
    email  = "workload@example.iam.gserviceaccount.com"
    scopes = ["cloud-platform"]
  }
}

resource "google_compute_instance_template" "web" {
  count        = var.tenths
  name         = format("web-%06d", count.index)
  machine_type = "e2-small"
  labels       = local.labels
  metadata     = { startup-script = local.script }
  disk {
    source_image = "debian-cloud/debian-12"
  }
  network_interface {
    network = "default"
  }
}

resource "google_compute_instance_group_manager" "web" {
  count              = var.tenths
  name               = format("web-%06d", count.index)
  base_instance_name = format("web-%06d", count.index)
  version {
    instance_template = google_compute_instance_template.web[count.index].self_link
  }
  named_port {
    name = "http"
    port = 80
  }
}
