# Richly configured. No two numbers of a resource are equal, so that reading one for another would show.

resource "google_compute_network" "rich" {
  name                                      = "rich"
  description                               = "A network"
  auto_create_subnetworks                   = false
  routing_mode                              = "GLOBAL"
  mtu                                       = 1500
  enable_ula_internal_ipv6                  = true
  network_firewall_policy_enforcement_order = "BEFORE_CLASSIC_FIREWALL"
}

resource "google_compute_subnetwork" "rich" {
  name                       = "rich"
  description                = "A subnetwork"
  network                    = google_compute_network.rich.id
  ip_cidr_range              = "10.2.0.0/24"
  private_ip_google_access   = true
  private_ipv6_google_access = "ENABLE_OUTBOUND_VM_ACCESS_TO_GOOGLE"
  stack_type                 = "IPV4_IPV6"
  ipv6_access_type           = "EXTERNAL"
  secondary_ip_range {
    range_name    = "gke-pods"
    ip_cidr_range = "10.3.0.0/16"
  }
  secondary_ip_range {
    range_name    = "aliases"
    ip_cidr_range = "10.4.0.0/16"
  }
  log_config {
    aggregation_interval = "INTERVAL_1_MIN"
    flow_sampling        = 0.3
    metadata             = "CUSTOM_METADATA"
    metadata_fields      = ["src_vpc", "dest_vpc"]
    filter_expr          = "connection.dest_port == 443"
  }
}

resource "google_compute_subnetwork" "proxies" {
  name          = "proxies"
  network       = google_compute_network.rich.self_link
  ip_cidr_range = "10.5.0.0/24"
  purpose       = "REGIONAL_MANAGED_PROXY"
  role          = "ACTIVE"
}

resource "google_compute_firewall" "rich" {
  name          = "rich"
  description   = "A firewall"
  network       = google_compute_network.rich.id
  priority      = 0
  source_ranges = ["192.0.2.7", "10.0.0.0/8"]
  source_tags   = ["bastion"]
  target_tags   = ["web", "api"]
  allow {
    protocol = "TCP"
    ports    = ["443", "8000-8080"]
  }
  allow {
    protocol = "17"
  }
  log_config {
    metadata = "EXCLUDE_ALL_METADATA"
  }
}

resource "google_compute_firewall" "accounts" {
  name                    = "accounts"
  network                 = google_compute_network.rich.id
  disabled                = true
  source_service_accounts = ["client@acme.iam.gserviceaccount.com"]
  target_service_accounts = ["server@acme.iam.gserviceaccount.com"]
  allow {
    protocol = "all"
  }
}

resource "google_compute_firewall" "egress" {
  name               = "egress"
  network            = google_compute_network.rich.id
  direction          = "EGRESS"
  destination_ranges = ["2001:db8::/32"]
  deny {
    protocol = "tcp"
    ports    = ["25"]
  }
}

resource "google_compute_route" "rich" {
  name        = "rich"
  description = "A route"
  network     = google_compute_network.rich.id
  dest_range  = "172.16.0.0/16"
  priority    = 0
  tags        = ["web", "api"]
  next_hop_ip = "10.2.0.9"
}

resource "google_compute_route" "through_a_vm" {
  name                   = "through-a-vm"
  network                = google_compute_network.rich.id
  dest_range             = "172.17.0.0/16"
  next_hop_instance      = google_compute_instance.minimal.name
  next_hop_instance_zone = "us-central1-a"
}

resource "google_compute_route" "through_a_balancer" {
  name         = "through-a-balancer"
  network      = google_compute_network.rich.id
  dest_range   = "172.18.0.0/16"
  next_hop_ilb = google_compute_forwarding_rule.internal.id
}

resource "google_compute_route" "through_a_tunnel" {
  name                = "through-a-tunnel"
  network             = google_compute_network.rich.id
  dest_range          = "172.19.0.0/16"
  next_hop_vpn_tunnel = "office"
}

resource "google_compute_router" "rich" {
  name                          = "rich"
  description                   = "A router"
  network                       = google_compute_network.rich.id
  encrypted_interconnect_router = true
  bgp {
    asn                = 64514
    advertise_mode     = "CUSTOM"
    advertised_groups  = ["ALL_SUBNETS"]
    keepalive_interval = 25
    advertised_ip_ranges {
      range       = "10.9.0.0/16"
      description = "The office"
    }
    advertised_ip_ranges {
      range = "10.8.0.0/16"
    }
  }
}

resource "google_compute_address" "rich" {
  name         = "rich"
  description  = "An address"
  network_tier = "STANDARD"
}

resource "google_compute_address" "internal" {
  name         = "internal"
  address_type = "INTERNAL"
  address      = "10.2.0.20"
  purpose      = "SHARED_LOADBALANCER_VIP"
  subnetwork   = google_compute_subnetwork.rich.name
}

resource "google_compute_global_address" "rich" {
  name          = "rich"
  description   = "A range"
  address_type  = "INTERNAL"
  address       = "10.20.0.0"
  prefix_length = 16
  purpose       = "VPC_PEERING"
  network       = google_compute_network.rich.name
}

resource "google_compute_global_address" "six" {
  name       = "six"
  ip_version = "IPV6"
  address    = "2001:db8::1"
}

resource "google_compute_address" "six" {
  name          = "six"
  ip_version    = "IPV6"
  address       = "2001:db8:1::"
  prefix_length = 96
  network       = google_compute_network.rich.id
}
