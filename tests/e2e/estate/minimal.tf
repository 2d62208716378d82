# Each type with no more than it requires, and with references in their shortest form.
# Every resource is labelled with its own name, as the import blocks that driftd writes expect.

resource "google_compute_network" "minimal" {
  name = "minimal"
}

resource "google_compute_subnetwork" "minimal_subnet" {
  name          = "minimal-subnet"
  network       = google_compute_network.minimal.name
  ip_cidr_range = "10.1.0.0/24"
}

resource "google_compute_firewall" "minimal" {
  name          = "minimal"
  network       = google_compute_network.minimal.name
  source_ranges = ["10.0.0.0/8"]
  allow {
    protocol = "icmp"
  }
}

resource "google_compute_route" "minimal" {
  name             = "minimal"
  network          = google_compute_network.minimal.name
  dest_range       = "0.0.0.0/0"
  next_hop_gateway = "default-internet-gateway"
}

resource "google_compute_router" "minimal" {
  name    = "minimal"
  network = google_compute_network.minimal.name
}

resource "google_compute_interconnect_attachment" "minimal" {
  name   = "minimal"
  type   = "PARTNER"
  router = google_compute_router.minimal.name
}

resource "google_compute_address" "minimal" {
  name = "minimal"
}

resource "google_compute_global_address" "minimal" {
  name = "minimal"
}

resource "google_compute_disk" "minimal_disk" {
  name = "minimal-disk"
}

resource "google_compute_region_disk" "minimal" {
  name          = "minimal"
  replica_zones = ["us-central1-a", "us-central1-b"]
}

resource "google_compute_image" "minimal" {
  name        = "minimal"
  source_disk = google_compute_disk.minimal_disk.name
}

resource "google_compute_snapshot" "minimal" {
  name        = "minimal"
  source_disk = google_compute_disk.minimal_disk.name
}

resource "google_compute_instance" "minimal" {
  name         = "minimal"
  machine_type = "e2-small"
  boot_disk {
    initialize_params {
      image = local.image
    }
  }
  network_interface {
    network = "default"
  }
}

resource "google_compute_instance_template" "minimal" {
  name         = "minimal"
  machine_type = "e2-small"
  disk {
    source_image = local.image
  }
  network_interface {
    network = "default"
  }
}

resource "google_compute_region_instance_template" "minimal" {
  name         = "minimal"
  machine_type = "e2-small"
  disk {
    source_image = local.image
  }
  network_interface {
    network = "default"
  }
}

resource "google_compute_instance_group" "minimal_group" {
  name = "minimal-group"
}

resource "google_compute_instance_group_manager" "minimal" {
  name               = "minimal"
  base_instance_name = "minimal"
  version {
    instance_template = google_compute_instance_template.minimal.id
  }
}

resource "google_compute_region_instance_group_manager" "minimal" {
  name               = "minimal"
  base_instance_name = "minimal"
  version {
    instance_template = google_compute_region_instance_template.minimal.id
  }
}

resource "google_compute_autoscaler" "minimal" {
  name   = "minimal"
  target = google_compute_instance_group_manager.minimal.id
  autoscaling_policy {
    min_replicas = 0
    max_replicas = 2
  }
}

resource "google_compute_region_autoscaler" "minimal" {
  name   = "minimal"
  target = google_compute_region_instance_group_manager.minimal.id
  autoscaling_policy {
    min_replicas = 0
    max_replicas = 2
  }
}

resource "google_compute_target_pool" "minimal" {
  name = "minimal"
}

resource "google_compute_forwarding_rule" "minimal" {
  name   = "minimal"
  target = google_compute_target_pool.minimal.id
}

resource "google_compute_global_forwarding_rule" "minimal" {
  name   = "minimal"
  target = "${local.global}/targetHttpProxies/web"
}

resource "google_compute_health_check" "minimal" {
  name = "minimal"
  http_health_check {
    request_path = "/"
  }
}

resource "google_compute_region_health_check" "minimal" {
  name = "minimal"
  tcp_health_check {
    port = 80
  }
}

resource "google_compute_http_health_check" "minimal" {
  name = "minimal"
}

resource "google_compute_https_health_check" "minimal" {
  name = "minimal"
}

resource "google_compute_backend_service" "minimal" {
  name = "minimal"
}

resource "google_compute_region_backend_service" "minimal" {
  name = "minimal"
}

resource "google_compute_security_policy" "minimal" {
  name = "minimal"
}
