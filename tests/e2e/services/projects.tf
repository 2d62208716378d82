resource "google_compute_project_metadata_item" "os_login" {
  key   = "enable-oslogin"
  value = var.revised ? "FALSE" : "TRUE"
}

resource "google_compute_project_metadata_item" "serial_port" {
  key   = "serial-port-enable"
  value = "false"
}

# In a project of its own, since it would remove the items above.
resource "google_compute_project_metadata" "service" {
  project  = "acme-service"
  metadata = merge(local.labels, { block-project-ssh-keys = "true" })
}

resource "google_compute_project_default_network_tier" "service" {
  project      = "acme-service"
  network_tier = "STANDARD"
}

resource "google_compute_shared_vpc_host_project" "host" {
  project = "acme"
}

resource "google_compute_shared_vpc_service_project" "service" {
  host_project    = google_compute_shared_vpc_host_project.host.project
  service_project = "acme-service"
}

resource "google_compute_instance_settings" "zone" {
  zone = "us-central1-a"
  metadata {
    items = local.labels
  }
}

resource "google_compute_snapshot_settings" "project" {
  storage_location {
    policy = "SPECIFIC_LOCATIONS"
    locations {
      name     = "us-central1"
      location = "us-central1"
    }
  }
}
