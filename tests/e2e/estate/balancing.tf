# Richly configured. No two numbers of a resource are equal, so that reading one for another would show.

resource "google_compute_target_pool" "rich" {
  name             = "rich"
  description      = "A pool"
  session_affinity = "CLIENT_IP"
  backup_pool      = google_compute_target_pool.minimal.self_link
  failover_ratio   = 0.1
  health_checks    = [google_compute_http_health_check.rich.name]
}

resource "google_compute_target_pool" "by_hand" {
  name      = "by-hand"
  instances = ["us-central1-a/${google_compute_instance.rich.name}", google_compute_instance.minimal.self_link]
}

resource "google_compute_forwarding_rule" "rich" {
  name             = "rich"
  description      = "A rule"
  target           = google_compute_target_pool.rich.self_link
  ip_address       = google_compute_address.minimal.id
  ip_protocol      = "UDP"
  ip_version       = "IPV4"
  port_range       = "53"
  network_tier     = "STANDARD"
  source_ip_ranges = ["192.0.2.0/24"]
  labels           = local.labels
}

resource "google_compute_forwarding_rule" "internal" {
  name                    = "internal"
  load_balancing_scheme   = "INTERNAL"
  backend_service         = google_compute_region_backend_service.internal.id
  network                 = google_compute_network.rich.name
  subnetwork              = google_compute_subnetwork.rich.name
  ip_address              = google_compute_address.internal.address
  ports                   = ["443", "80"]
  all_ports               = true
  allow_global_access     = true
  allow_psc_global_access = true
  is_mirroring_collector  = true
  service_label           = "inside"
}

resource "google_compute_global_forwarding_rule" "rich" {
  name                  = "rich"
  description           = "A global rule"
  target                = "${local.global}/targetHttpProxies/web"
  load_balancing_scheme = "INTERNAL_SELF_MANAGED"
  network               = google_compute_network.rich.id
  subnetwork            = google_compute_subnetwork.rich.id
  ip_address            = google_compute_global_address.six.address
  ip_version            = "IPV6"
  port_range            = "8000-8080"
  source_ip_ranges      = ["192.0.2.0/24"]
  labels                = local.labels
  metadata_filters {
    filter_match_criteria = "MATCH_ANY"
    filter_labels {
      name  = "planet"
      value = "mars"
    }
  }
}

resource "google_compute_health_check" "rich" {
  for_each            = toset(["http", "https", "http2", "tcp", "ssl", "grpc"])
  name                = each.key
  description         = "A health check"
  check_interval_sec  = 10
  timeout_sec         = 7
  healthy_threshold   = 3
  unhealthy_threshold = 4
  log_config {
    enable = true
  }
  dynamic "http_health_check" {
    for_each = each.key == "http" ? [1] : []
    content {
      port               = 8080
      port_name          = "web"
      port_specification = "USE_FIXED_PORT"
      proxy_header       = "PROXY_V1"
      host               = "example.com"
      request_path       = "/healthz"
      response           = "fine"
    }
  }
  dynamic "https_health_check" {
    for_each = each.key == "https" ? [1] : []
    content {
      port               = 8080
      port_name          = "web"
      port_specification = "USE_FIXED_PORT"
      proxy_header       = "PROXY_V1"
      host               = "example.com"
      request_path       = "/healthz"
      response           = "fine"
    }
  }
  dynamic "http2_health_check" {
    for_each = each.key == "http2" ? [1] : []
    content {
      port               = 8080
      port_name          = "web"
      port_specification = "USE_FIXED_PORT"
      proxy_header       = "PROXY_V1"
      host               = "example.com"
      request_path       = "/healthz"
      response           = "fine"
    }
  }
  dynamic "tcp_health_check" {
    for_each = each.key == "tcp" ? [1] : []
    content {
      port               = 8080
      port_name          = "web"
      port_specification = "USE_FIXED_PORT"
      proxy_header       = "PROXY_V1"
      request            = "ping"
      response           = "pong"
    }
  }
  dynamic "ssl_health_check" {
    for_each = each.key == "ssl" ? [1] : []
    content {
      port               = 8080
      port_name          = "web"
      port_specification = "USE_FIXED_PORT"
      proxy_header       = "PROXY_V1"
      request            = "ping"
      response           = "pong"
    }
  }
  dynamic "grpc_health_check" {
    for_each = each.key == "grpc" ? [1] : []
    content {
      port               = 8080
      port_name          = "web"
      port_specification = "USE_FIXED_PORT"
      grpc_service_name  = "shop"
    }
  }
}

resource "google_compute_region_health_check" "rich" {
  name               = "rich"
  check_interval_sec = 10
  https_health_check {
    port_specification = "USE_SERVING_PORT"
    request_path       = "/healthz"
  }
}

resource "google_compute_http_health_check" "rich" {
  name                = "rich"
  description         = "A legacy health check"
  host                = "example.com"
  port                = 8080
  request_path        = "/healthz"
  check_interval_sec  = 10
  timeout_sec         = 7
  healthy_threshold   = 3
  unhealthy_threshold = 4
}

resource "google_compute_https_health_check" "rich" {
  name                = "rich"
  description         = "A legacy health check"
  host                = "example.com"
  port                = 8443
  request_path        = "/healthz"
  check_interval_sec  = 10
  timeout_sec         = 7
  healthy_threshold   = 3
  unhealthy_threshold = 4
}

resource "google_compute_backend_service" "rich" {
  name                            = "rich"
  description                     = "A backend service"
  protocol                        = "HTTPS"
  port_name                       = "https"
  timeout_sec                     = 45
  load_balancing_scheme           = "EXTERNAL_MANAGED"
  session_affinity                = "GENERATED_COOKIE"
  affinity_cookie_ttl_sec         = 46
  connection_draining_timeout_sec = 0
  health_checks                   = [google_compute_health_check.rich["https"].id]
  security_policy                 = google_compute_security_policy.minimal.id
  edge_security_policy            = "${local.global}/securityPolicies/edge"
  compression_mode                = "AUTOMATIC"
  custom_request_headers          = ["X-Region: {client_region}"]
  custom_response_headers         = ["X-Frame-Options: DENY"]
  backend {
    group           = google_compute_instance_group_manager.rich.instance_group
    description     = "Drained"
    capacity_scaler = 0
    max_utilization = 0.7
  }
  backend {
    group                        = "${local.zone}/networkEndpointGroups/k8s1-0a1b2c3d-shop-web-80-4e5f6a7b"
    balancing_mode               = "RATE"
    max_rate                     = 101
    max_rate_per_instance        = 102.5
    max_rate_per_endpoint        = 103
    max_connections              = 104
    max_connections_per_instance = 105
    max_connections_per_endpoint = 106
  }
  log_config {
    enable      = true
    sample_rate = 0.25
  }
  locality_lb_policies {
    custom_policy {
      name = "shop.Sticky"
      data = "{}"
    }
  }
  locality_lb_policies {
    policy {
      name = "LEAST_REQUEST"
    }
  }
  security_settings {
    client_tls_policy = "mesh"
    subject_alt_names = ["shop.example.com"]
  }
}

resource "google_compute_backend_service" "cached" {
  name       = "cached"
  enable_cdn = true
  cdn_policy {
    cache_mode                   = "CACHE_ALL_STATIC"
    client_ttl                   = 61
    default_ttl                  = 62
    max_ttl                      = 63
    serve_while_stale            = 64
    signed_url_cache_max_age_sec = 65
    negative_caching             = true
    negative_caching_policy {
      code = 404
      ttl  = 66
    }
    bypass_cache_on_request_headers {
      header_name = "Authorization"
    }
    cache_key_policy {
      include_host           = true
      include_protocol       = false
      include_query_string   = true
      include_http_headers   = ["Accept"]
      include_named_cookies  = ["basket"]
      query_string_blacklist = ["campaign"]
      query_string_whitelist = ["page"]
    }
  }
}

resource "google_compute_region_backend_service" "rich" {
  name                  = "rich"
  load_balancing_scheme = "INTERNAL_MANAGED"
  locality_lb_policy    = "RING_HASH"
  health_checks         = [google_compute_region_health_check.rich.id]
  backend {
    group           = google_compute_region_instance_group_manager.rich.instance_group
    balancing_mode  = "UTILIZATION"
    capacity_scaler = 0.5
  }
  log_config {
    enable = false
  }
  circuit_breakers {
    max_connections             = 11
    max_pending_requests        = 12
    max_requests                = 13
    max_requests_per_connection = 14
    max_retries                 = 15
  }
  outlier_detection {
    consecutive_errors                    = 21
    consecutive_gateway_failure           = 22
    enforcing_consecutive_errors          = 23
    enforcing_consecutive_gateway_failure = 24
    enforcing_success_rate                = 25
    max_ejection_percent                  = 26
    success_rate_minimum_hosts            = 27
    success_rate_request_volume           = 28
    success_rate_stdev_factor             = 29
    base_ejection_time {
      seconds = 31
      nanos   = 32
    }
    interval {
      seconds = 33
      nanos   = 34
    }
  }
  consistent_hash {
    http_header_name  = "X-Customer"
    minimum_ring_size = 41
    http_cookie {
      name = "basket"
      path = "/shop"
      ttl {
        seconds = 42
        nanos   = 43
      }
    }
  }
}

resource "google_compute_region_backend_service" "internal" {
  name          = "internal"
  protocol      = "TCP"
  network       = google_compute_network.rich.name
  health_checks = [google_compute_health_check.rich["tcp"].id]
  backend {
    group          = google_compute_instance_group.rich.id
    balancing_mode = "CONNECTION"
    failover       = true
  }
  failover_policy {
    disable_connection_drain_on_failover = true
    drop_traffic_if_unhealthy            = false
    failover_ratio                       = 0.4
  }
}
