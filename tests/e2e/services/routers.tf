resource "google_compute_router" "nat" {
  name    = "nat"
  network = google_compute_network.main.id
}

resource "google_compute_router" "partner" {
  name    = "partner"
  network = google_compute_network.partner.name
}

resource "google_compute_address" "nat" {
  count = 5
  name  = "nat-${count.index}"
}

resource "google_compute_router_nat" "rich" {
  name                                = "rich"
  router                              = google_compute_router.nat.name
  nat_ip_allocate_option              = "MANUAL_ONLY"
  nat_ips                             = [google_compute_address.nat[1].self_link, google_compute_address.nat[0].id]
  source_subnetwork_ip_ranges_to_nat  = "LIST_OF_SUBNETWORKS"
  enable_dynamic_port_allocation      = true
  enable_endpoint_independent_mapping = false
  min_ports_per_vm                    = var.revised ? 256 : 128
  max_ports_per_vm                    = 4096
  tcp_established_idle_timeout_sec    = 600

  subnetwork {
    name                     = google_compute_subnetwork.apps.id
    source_ip_ranges_to_nat  = ["PRIMARY_IP_RANGE", "LIST_OF_SECONDARY_IP_RANGES"]
    secondary_ip_range_names = ["pods"]
  }
  log_config {
    enable = true
    filter = "ERRORS_ONLY"
  }
  rules {
    rule_number = 100
    description = "The bank knows this address"
    match       = "inIpRange(destination.ip, '198.51.100.0/24')"
    action {
      source_nat_active_ips = [google_compute_address.nat[2].self_link]
    }
  }
}

resource "google_compute_router_nat" "minimal" {
  name                               = "minimal"
  router                             = google_compute_router.partner.name
  nat_ip_allocate_option             = "AUTO_ONLY"
  source_subnetwork_ip_ranges_to_nat = "ALL_SUBNETWORKS_ALL_IP_RANGES"
}

resource "google_compute_router_nat" "addressed" {
  name                               = "addressed"
  router                             = google_compute_router.nat.name
  nat_ip_allocate_option             = "MANUAL_ONLY"
  initial_nat_ips                    = [google_compute_address.nat[3].self_link]
  source_subnetwork_ip_ranges_to_nat = "LIST_OF_SUBNETWORKS"

  subnetwork {
    name                    = google_compute_subnetwork.data.self_link
    source_ip_ranges_to_nat = ["ALL_IP_RANGES"]
  }
}

resource "google_compute_router_nat_address" "addressed" {
  router     = google_compute_router.nat.name
  router_nat = google_compute_router_nat.addressed.name
  nat_ips    = [google_compute_address.nat[4].self_link, google_compute_address.nat[3].self_link]
}

resource "google_compute_network_peering" "rich" {
  name                                = "to-partner"
  network                             = google_compute_network.main.self_link
  peer_network                        = google_compute_network.partner.id
  export_custom_routes                = true
  import_custom_routes                = var.revised
  export_subnet_routes_with_public_ip = false
}

resource "google_compute_network_peering" "minimal" {
  name         = "to-main"
  network      = google_compute_network.partner.id
  peer_network = google_compute_network.main.self_link

  lifecycle {
    ignore_changes = [import_custom_routes, export_custom_routes]
  }
}

resource "google_compute_network_peering_routes_config" "to_main" {
  network              = google_compute_network.partner.name
  peering              = google_compute_network_peering.minimal.name
  import_custom_routes = true
  export_custom_routes = var.revised
}

resource "google_compute_router" "vpn" {
  name    = "vpn"
  network = google_compute_network.main.self_link
  bgp {
    asn = 64514
  }
}

resource "google_compute_router_interface" "office" {
  count      = 2
  name       = "office-${count.index}"
  router     = google_compute_router.vpn.name
  ip_range   = "169.254.${count.index}.1/30"
  vpn_tunnel = count.index == 0 ? google_compute_vpn_tunnel.office[0].name : google_compute_vpn_tunnel.office[1].self_link
}

resource "google_compute_router_peer" "rich" {
  name                      = "rich"
  router                    = google_compute_router.vpn.name
  interface                 = google_compute_router_interface.office[0].name
  peer_asn                  = 64515
  peer_ip_address           = "169.254.0.2"
  advertised_route_priority = var.revised ? 200 : 100
  advertise_mode            = "CUSTOM"
  advertised_groups         = ["ALL_SUBNETS"]
  export_policies           = [google_compute_router_route_policy.export.name]

  advertised_ip_ranges {
    range       = "10.8.0.0/16"
    description = "The partner"
  }
  advertised_ip_ranges {
    range = "10.16.0.0/16"
  }
  bfd {
    session_initialization_mode = "ACTIVE"
    multiplier                  = 6
  }
  md5_authentication_key {
    name = "office"
    key  = "not-a-secret"
  }
}

resource "google_compute_router_peer" "minimal" {
  name            = "minimal"
  router          = google_compute_router.vpn.name
  interface       = google_compute_router_interface.office[1].name
  peer_asn        = 64515
  peer_ip_address = "169.254.1.2"
}

resource "google_compute_router_route_policy" "export" {
  name   = "export"
  router = google_compute_router.vpn.name
  type   = "ROUTE_POLICY_TYPE_EXPORT"

  terms {
    priority = 1
    match {
      expression = "destination == '10.0.1.0/24'"
    }
    actions {
      expression = var.revised ? "accept()" : "drop()"
    }
  }
}
