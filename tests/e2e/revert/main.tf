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

resource "google_compute_network" "main" {
  name                    = "main"
  auto_create_subnetworks = false
}

resource "google_compute_subnetwork" "main" {
  name          = "main"
  network       = google_compute_network.main.id
  ip_cidr_range = "10.0.0.0/24"
  secondary_ip_range {
    range_name    = "pods"
    ip_cidr_range = "10.4.0.0/16"
  }
  log_config {
    aggregation_interval = "INTERVAL_10_MIN"
    flow_sampling        = 0.25
    metadata             = "INCLUDE_ALL_METADATA"
  }
}

resource "google_compute_firewall" "ssh" {
  name        = "ssh"
  network     = google_compute_network.main.name
  source_tags = ["bastion"]
  target_tags = ["db"]
  allow {
    protocol = "tcp"
    ports    = ["22"]
  }
}

resource "google_compute_router" "main" {
  name    = "main"
  network = google_compute_network.main.id
}

resource "google_compute_router_nat" "this" {
  for_each                           = { nodes = "PRIMARY_IP_RANGE", pods = "LIST_OF_SECONDARY_IP_RANGES" }
  name                               = each.key
  router                             = google_compute_router.main.name
  nat_ip_allocate_option             = "AUTO_ONLY"
  source_subnetwork_ip_ranges_to_nat = "LIST_OF_SUBNETWORKS"
  min_ports_per_vm                   = 128
  subnetwork {
    name                     = google_compute_subnetwork.main.id
    source_ip_ranges_to_nat  = [each.value]
    secondary_ip_range_names = each.key == "pods" ? ["pods"] : []
  }
  log_config {
    enable = true
    filter = "ERRORS_ONLY"
  }
}

resource "google_compute_security_policy" "edge" {
  name = "edge"
  rule {
    priority    = 100
    action      = "deny(403)"
    description = "Known scanners"
    match {
      versioned_expr = "SRC_IPS_V1"
      config { src_ip_ranges = ["192.0.2.0/24"] }
    }
  }
  rule {
    priority = 200
    action   = "deny(404)"
    match {
      expr { expression = "request.path.startsWith('/admin')" }
    }
  }
  rule {
    priority = 2147483647
    action   = "allow"
    match {
      versioned_expr = "SRC_IPS_V1"
      config { src_ip_ranges = ["*"] }
    }
  }
}

resource "google_compute_health_check" "web" {
  name = "web"
  http_health_check {
    port         = 8080
    request_path = "/healthz"
  }
}

resource "google_compute_backend_service" "web" {
  name            = "web"
  health_checks   = [google_compute_health_check.web.id]
  security_policy = google_compute_security_policy.edge.id
  backend { group = google_compute_instance_group_manager.web.instance_group }
}

resource "google_compute_backend_service" "api" {
  name          = "api"
  timeout_sec   = 45
  health_checks = [google_compute_health_check.web.id]
  backend { group = google_compute_instance_group_manager.web.instance_group }
}

resource "google_compute_url_map" "site" {
  name            = "site"
  default_service = google_compute_backend_service.web.id
  host_rule {
    hosts        = ["example.com"]
    path_matcher = "site"
  }
  path_matcher {
    name            = "site"
    default_service = google_compute_backend_service.web.id
    path_rule {
      paths   = ["/api/*"]
      service = google_compute_backend_service.api.id
    }
  }
}

resource "google_compute_instance_template" "web" {
  name         = "web"
  machine_type = "e2-small"
  disk { source_image = "debian-cloud/debian-12" }
  network_interface { subnetwork = google_compute_subnetwork.main.id }
}

resource "google_compute_instance_group_manager" "web" {
  name               = "web"
  base_instance_name = "web"
  version { instance_template = google_compute_instance_template.web.id }
}

resource "google_compute_autoscaler" "web" {
  name   = "web"
  target = google_compute_instance_group_manager.web.id
  autoscaling_policy {
    min_replicas = 1
    max_replicas = 5
    cpu_utilization { target = 0.6 }
  }
}

resource "google_compute_instance" "db" {
  name                    = "db"
  machine_type            = "e2-small"
  deletion_protection     = true
  tags                    = ["db"]
  metadata                = { enable-oslogin = "TRUE" }
  metadata_startup_script = "start-db --password=declared-secret"
  boot_disk {
    initialize_params { image = "debian-cloud/debian-12" }
  }
  network_interface { subnetwork = google_compute_subnetwork.main.id }
}
