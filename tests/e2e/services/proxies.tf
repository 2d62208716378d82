resource "google_compute_ssl_certificate" "own" {
  name_prefix = "own-"
  description = "Renewed by hand"
  certificate = local.certificate
  private_key = local.private_key
}

resource "google_compute_region_ssl_certificate" "own" {
  name        = "own"
  certificate = local.certificate
  private_key = local.private_key
}

resource "google_compute_managed_ssl_certificate" "site" {
  name = "site"
  managed {
    domains = ["www.example.com.", "example.com"]
  }
}

resource "google_compute_ssl_policy" "rich" {
  name            = "rich"
  description     = "Only GCM"
  profile         = "CUSTOM"
  min_tls_version = var.revised ? "TLS_1_1" : "TLS_1_2"
  custom_features = ["TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384", "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256"]
}

resource "google_compute_ssl_policy" "minimal" {
  name = "minimal"
}

resource "google_compute_region_ssl_policy" "modern" {
  name            = "modern"
  profile         = var.revised ? "RESTRICTED" : "MODERN"
  min_tls_version = "TLS_1_2"
}

resource "google_compute_target_http_proxy" "redirect" {
  name    = "redirect"
  url_map = var.revised ? google_compute_url_map.minimal.name : google_compute_url_map.redirect.name
}

resource "google_compute_target_https_proxy" "rich" {
  name                        = "rich"
  description                 = "The shop"
  url_map                     = google_compute_url_map.rich.id
  ssl_certificates            = [google_compute_managed_ssl_certificate.site.id, google_compute_ssl_certificate.own.self_link]
  ssl_policy                  = var.revised ? null : google_compute_ssl_policy.rich.name
  quic_override               = var.revised ? "DISABLE" : "ENABLE"
  http_keep_alive_timeout_sec = 610
}

resource "google_compute_target_https_proxy" "minimal" {
  name             = "minimal"
  url_map          = google_compute_url_map.minimal.self_link
  ssl_certificates = [var.revised ? google_compute_managed_ssl_certificate.site.name : google_compute_ssl_certificate.own.name]
}

resource "google_compute_target_https_proxy" "mapped" {
  name            = "mapped"
  url_map         = google_compute_url_map.minimal.id
  certificate_map = "//certificatemanager.googleapis.com/projects/acme/locations/global/certificateMaps/sites"
}

resource "google_compute_target_ssl_proxy" "mail" {
  name             = "mail"
  backend_service  = google_compute_backend_service.by_protocol["SSL"].id
  ssl_certificates = [google_compute_ssl_certificate.own.id]
  ssl_policy       = google_compute_ssl_policy.minimal.self_link
  proxy_header     = var.revised ? "NONE" : "PROXY_V1"
}

resource "google_compute_target_tcp_proxy" "queue" {
  name            = "queue"
  backend_service = google_compute_backend_service.by_protocol["TCP"].name
}

resource "google_compute_target_grpc_proxy" "mesh" {
  name                   = "mesh"
  url_map                = google_compute_url_map.grpc.id
  validate_for_proxyless = true
}

resource "google_compute_region_target_http_proxy" "docs" {
  name    = "docs"
  url_map = google_compute_region_url_map.minimal.id
}

resource "google_compute_region_target_https_proxy" "docs" {
  name             = "docs"
  url_map          = var.revised ? google_compute_region_url_map.minimal.id : google_compute_region_url_map.rich.self_link
  ssl_certificates = [google_compute_region_ssl_certificate.own.id]
  ssl_policy       = google_compute_region_ssl_policy.modern.id
}

resource "google_compute_region_target_tcp_proxy" "queue" {
  name            = "queue"
  backend_service = google_compute_region_backend_service.by_protocol["TCP"].id
}

resource "google_compute_global_forwarding_rule" "https" {
  name                  = "https"
  target                = google_compute_target_https_proxy.rich.id
  port_range            = "443"
  load_balancing_scheme = "EXTERNAL_MANAGED"
}
