resource "google_compute_ha_vpn_gateway" "rich" {
  name        = "rich"
  description = "To the office"
  network     = google_compute_network.main.id
  stack_type  = "IPV4_IPV6"
  labels      = local.labels
}

resource "google_compute_ha_vpn_gateway" "minimal" {
  name    = "minimal"
  network = google_compute_network.partner.name
}

resource "google_compute_external_vpn_gateway" "office" {
  name            = "office"
  redundancy_type = "TWO_IPS_REDUNDANCY"
  labels          = local.labels

  interface {
    id         = 0
    ip_address = "198.51.100.1"
  }
  interface {
    id         = 1
    ip_address = "198.51.100.2"
  }
}

resource "google_compute_vpn_tunnel" "office" {
  count                           = 2
  name                            = "office-${count.index}"
  vpn_gateway                     = google_compute_ha_vpn_gateway.rich.id
  vpn_gateway_interface           = count.index
  peer_external_gateway           = google_compute_external_vpn_gateway.office.self_link
  peer_external_gateway_interface = count.index
  router                          = google_compute_router.vpn.name
  shared_secret                   = "not-a-secret"
  labels                          = local.labels
}

resource "google_compute_vpn_tunnel" "partner" {
  name                  = "partner"
  vpn_gateway           = google_compute_ha_vpn_gateway.rich.self_link
  vpn_gateway_interface = 0
  peer_gcp_gateway      = google_compute_ha_vpn_gateway.minimal.id
  router                = google_compute_router.vpn.id
  shared_secret         = "not-a-secret"
}

resource "google_compute_vpn_gateway" "classic" {
  name    = "classic"
  network = google_compute_network.main.name
}

resource "google_compute_forwarding_rule" "esp" {
  name        = "esp"
  ip_protocol = "ESP"
  target      = google_compute_vpn_gateway.classic.id
}

resource "google_compute_vpn_tunnel" "classic" {
  name                    = "classic"
  description             = "To the warehouse"
  target_vpn_gateway      = google_compute_vpn_gateway.classic.id
  peer_ip                 = "15.0.0.120" # The provider refuses the ranges that are kept for examples.
  ike_version             = 1
  shared_secret           = "not-a-secret"
  local_traffic_selector  = ["10.0.1.0/24", "10.0.0.0/24"]
  remote_traffic_selector = ["192.168.0.0/16"]
  depends_on              = [google_compute_forwarding_rule.esp]
}
