resource "google_compute_region_backend_service" "internal" {
  for_each      = toset(["producer", "collector"])
  name          = each.key
  protocol      = "TCP"
  health_checks = [google_compute_health_check.http.id]
}

resource "google_compute_forwarding_rule" "internal" {
  for_each               = google_compute_region_backend_service.internal
  name                   = each.key
  load_balancing_scheme  = "INTERNAL"
  backend_service        = each.value.id
  all_ports              = true
  network                = google_compute_network.main.name
  subnetwork             = google_compute_subnetwork.apps.name
  is_mirroring_collector = each.key == "collector"
}

resource "google_compute_subnetwork" "published" {
  count         = 3
  name          = "published-${count.index}"
  network       = google_compute_network.main.id
  purpose       = "PRIVATE_SERVICE_CONNECT"
  ip_cidr_range = "10.1.${count.index}.0/24"
}

resource "google_compute_service_attachment" "rich" {
  name                  = "rich"
  description           = "For partners"
  target_service        = google_compute_forwarding_rule.internal["producer"].id
  nat_subnets           = [google_compute_subnetwork.published[1].id, google_compute_subnetwork.published[0].self_link]
  connection_preference = "ACCEPT_MANUAL"
  enable_proxy_protocol = true
  reconcile_connections = true
  domain_names          = ["psc.example.com."]
  consumer_reject_lists = ["482878270665"]

  consumer_accept_lists {
    project_id_or_num = "partner-two"
    connection_limit  = var.revised ? 8 : 4
  }
  consumer_accept_lists {
    project_id_or_num = "partner-one"
    connection_limit  = 1
  }
}

resource "google_compute_service_attachment" "minimal" {
  name                  = "minimal"
  target_service        = google_compute_forwarding_rule.internal["producer"].self_link
  nat_subnets           = [google_compute_subnetwork.published[2].name]
  connection_preference = "ACCEPT_AUTOMATIC"
  enable_proxy_protocol = false
}

resource "google_compute_packet_mirroring" "rich" {
  name        = "rich"
  description = "For the IDS"
  priority    = var.revised ? 800 : 900

  network {
    url = google_compute_network.main.id
  }
  collector_ilb {
    url = google_compute_forwarding_rule.internal["collector"].id
  }
  mirrored_resources {
    tags = ["web", "db"]
    instances {
      url = google_compute_instance.app[0].id
    }
    subnetworks {
      url = google_compute_subnetwork.data.id
    }
  }
  filter {
    ip_protocols = ["udp", "tcp"]
    cidr_ranges  = ["0.0.0.0/0"]
    direction    = "INGRESS"
  }
}

resource "google_compute_packet_mirroring" "minimal" {
  name = "minimal"

  network {
    url = google_compute_network.main.self_link
  }
  collector_ilb {
    url = google_compute_forwarding_rule.internal["collector"].self_link
  }
  mirrored_resources {
    tags = ["suspect"]
  }
}

resource "google_compute_target_instance" "by_id" {
  name        = "by-id"
  description = "Protocol forwarding"
  instance    = google_compute_instance.app[0].id
}

resource "google_compute_target_instance" "by_name" {
  name     = "by-name"
  instance = google_compute_instance.app[1].name
}
