resource "google_compute_backend_service" "web" {
  name                  = "web"
  load_balancing_scheme = "EXTERNAL_MANAGED"
  health_checks         = [google_compute_health_check.http.id]
  security_policy       = google_compute_security_policy.rich.id
  enable_cdn            = true
  timeout_sec           = var.revised ? 60 : 30

  backend {
    group                 = google_compute_network_endpoint_group.rich.id
    balancing_mode        = "RATE"
    max_rate_per_endpoint = 100
  }
}

resource "google_compute_backend_service" "by_protocol" {
  for_each              = toset(["HTTP", "TCP", "SSL", "GRPC"])
  name                  = lower(each.key)
  protocol              = each.key
  load_balancing_scheme = each.key == "GRPC" ? "INTERNAL_SELF_MANAGED" : "EXTERNAL_MANAGED"
  health_checks         = [google_compute_health_check.http.self_link]
}

resource "google_compute_region_backend_service" "by_protocol" {
  for_each              = toset(["HTTP", "TCP"])
  name                  = lower(each.key)
  protocol              = each.key
  load_balancing_scheme = "INTERNAL_MANAGED"
  health_checks         = [google_compute_region_health_check.http.id]
}

resource "google_compute_backend_bucket" "rich" {
  name                    = "rich"
  description             = var.revised ? "Images" : "Static files"
  bucket_name             = "acme-static"
  enable_cdn              = true
  compression_mode        = "AUTOMATIC"
  custom_response_headers = ["X-Frame-Options: DENY", "X-Cache: {cdn_cache_status}"]
  edge_security_policy    = google_compute_security_policy.edge.id

  cdn_policy {
    cache_mode                   = "CACHE_ALL_STATIC"
    default_ttl                  = 600
    client_ttl                   = 300
    negative_caching             = true
    signed_url_cache_max_age_sec = 7200

    negative_caching_policy {
      code = 404
      ttl  = 60
    }
    cache_key_policy {
      query_string_whitelist = ["v", "lang"]
    }
    bypass_cache_on_request_headers {
      header_name = "Pragma"
    }
  }
}

resource "google_compute_backend_bucket" "minimal" {
  name        = "minimal"
  bucket_name = "acme-errors"
}

resource "google_compute_backend_bucket_signed_url_key" "current" {
  name           = "current"
  backend_bucket = google_compute_backend_bucket.rich.name
  key_value      = base64encode("not-a-secret-key")
}

resource "google_compute_backend_service_signed_url_key" "current" {
  name            = "current"
  backend_service = google_compute_backend_service.web.name
  key_value       = base64encode("not-a-secret-key")
}

resource "google_compute_network_endpoint_group" "rich" {
  name         = "rich"
  description  = "The app's VMs"
  network      = google_compute_network.main.id
  subnetwork   = google_compute_subnetwork.apps.self_link
  default_port = 8080
}

resource "google_compute_network_endpoint_group" "minimal" {
  name    = "minimal"
  network = google_compute_network.main.name
}

resource "google_compute_network_endpoint_group" "hybrid" {
  name                  = "hybrid"
  network               = google_compute_network.main.self_link
  network_endpoint_type = "NON_GCP_PRIVATE_IP_PORT"
}

resource "google_compute_network_endpoint" "app" {
  count                  = 2
  network_endpoint_group = google_compute_network_endpoint_group.rich.name
  instance               = google_compute_instance.app[count.index].name
  ip_address             = google_compute_instance.app[count.index].network_interface[0].network_ip
  port                   = google_compute_network_endpoint_group.rich.default_port
}

resource "google_compute_network_endpoints" "hybrid" {
  network_endpoint_group = google_compute_network_endpoint_group.hybrid.name

  network_endpoints {
    ip_address = "192.168.0.20"
    port       = 443
  }
  network_endpoints {
    ip_address = "192.168.0.3"
    port       = var.revised ? 8443 : 443
  }
}

resource "google_compute_global_network_endpoint_group" "origin" {
  name                  = "origin"
  network_endpoint_type = "INTERNET_FQDN_PORT"
  default_port          = 443
}

resource "google_compute_global_network_endpoint" "origin" {
  global_network_endpoint_group = google_compute_global_network_endpoint_group.origin.id
  fqdn                          = "origin.example.com"
  port                          = 443
}

resource "google_compute_region_network_endpoint_group" "run" {
  name   = "run"
  region = "us-central1"
  cloud_run {
    service = "checkout"
    tag     = "stable"
  }
}

resource "google_compute_region_network_endpoint_group" "internet" {
  name                  = "internet"
  region                = "us-central1"
  network               = google_compute_network.main.id
  network_endpoint_type = "INTERNET_IP_PORT"
}

resource "google_compute_region_network_endpoint" "internet" {
  region_network_endpoint_group = google_compute_region_network_endpoint_group.internet.name
  ip_address                    = "198.51.100.7"
  port                          = 443
}
