# Resources that set a part of another one.

resource "google_compute_instance" "shared" {
  name         = "shared"
  machine_type = "e2-small"
  boot_disk {
    source = google_compute_disk.shared["boot"].name
  }
  network_interface {
    network = "default"
  }
  lifecycle {
    ignore_changes = [attached_disk]
  }
}

resource "google_compute_disk" "shared" {
  for_each = toset(["boot", "by-name", "by-link"])
  name     = each.key
  image    = local.image
}

resource "google_compute_attached_disk" "by_name" {
  instance = google_compute_instance.shared.name
  disk     = google_compute_disk.shared["by-name"].name
}

resource "google_compute_attached_disk" "by_link" {
  instance = google_compute_instance.shared.id
  disk     = google_compute_disk.shared["by-link"].self_link
}

resource "google_compute_instance_group" "shared" {
  name = "shared"
  lifecycle {
    ignore_changes = [named_port]
  }
}

resource "google_compute_instance_group_named_port" "unmanaged" {
  group = google_compute_instance_group.shared.name
  name  = "metrics"
  port  = 9090
}

resource "google_compute_instance_group_manager" "shared" {
  name               = "shared-mig"
  base_instance_name = "shared"
  version {
    instance_template = google_compute_instance_template.plain.id
  }
  lifecycle {
    ignore_changes = [named_port]
  }
}

resource "google_compute_instance_group_named_port" "managed" {
  group = google_compute_instance_group_manager.shared.instance_group
  zone  = "us-central1-a"
  name  = "metrics"
  port  = 9090
}

resource "google_compute_router_nat" "shared" {
  name                               = "shared"
  router                             = google_compute_router.minimal.name
  nat_ip_allocate_option             = "AUTO_ONLY"
  source_subnetwork_ip_ranges_to_nat = "ALL_SUBNETWORKS_ALL_IP_RANGES"
}

resource "google_compute_router_interface" "shared" {
  name     = "shared"
  router   = google_compute_router.rich.name
  ip_range = "169.254.1.1/30"
}

resource "google_compute_router_peer" "shared" {
  name            = "shared"
  router          = google_compute_router.rich.name
  interface       = google_compute_router_interface.shared.name
  peer_asn        = 64515
  peer_ip_address = "169.254.1.2"
}
