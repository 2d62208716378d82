resource "google_compute_url_map" "rich" {
  name            = "rich"
  description     = "The shop"
  default_service = google_compute_backend_service.web.id

  header_action {
    request_headers_to_remove = ["X-Debug"]
    response_headers_to_add {
      header_name  = "Strict-Transport-Security"
      header_value = "max-age=31536000"
      replace      = true
    }
  }
  host_rule {
    hosts        = ["www.example.com", "example.com"]
    path_matcher = "site"
  }
  host_rule {
    hosts        = ["api.example.com"]
    path_matcher = "api"
    description  = "Partners"
  }
  path_matcher {
    name            = "site"
    default_service = google_compute_backend_service.web.self_link

    path_rule {
      paths   = ["/static/*", "/favicon.ico"]
      service = google_compute_backend_bucket.rich.id
    }
    path_rule {
      paths = ["/old"]
      url_redirect {
        path_redirect          = "/new"
        redirect_response_code = "FOUND"
        strip_query            = false
      }
    }
  }
  path_matcher {
    name            = "api"
    default_service = google_compute_backend_service.by_protocol["HTTP"].id

    route_rules {
      priority = 1
      match_rules {
        prefix_match = "/v2/"
        ignore_case  = true
        header_matches {
          header_name = "X-Canary"
          exact_match = "yes"
        }
        query_parameter_matches {
          name          = "beta"
          present_match = true
        }
      }
      route_action {
        weighted_backend_services {
          backend_service = google_compute_backend_service.web.id
          weight          = var.revised ? 50 : 90
        }
        weighted_backend_services {
          backend_service = google_compute_backend_service.by_protocol["HTTP"].self_link
          weight          = 10
        }
        url_rewrite {
          path_prefix_rewrite = "/"
        }
        timeout {
          seconds = 20
        }
        retry_policy {
          num_retries      = 3
          retry_conditions = ["gateway-error", "5xx"]
          per_try_timeout {
            seconds = 5
          }
        }
        cors_policy {
          allow_origins = ["https://www.example.com"]
          allow_methods = ["POST", "GET"]
          max_age       = 600
        }
      }
    }
    route_rules {
      priority = 2
      service  = google_compute_backend_service.web.id
      match_rules {
        full_path_match = "/health"
      }
    }
  }
  test {
    host    = "example.com"
    path    = "/static/logo.png"
    service = google_compute_backend_bucket.rich.self_link
  }
}

resource "google_compute_url_map" "minimal" {
  name            = "minimal"
  default_service = google_compute_backend_bucket.minimal.self_link
}

resource "google_compute_url_map" "redirect" {
  name = "redirect"
  default_url_redirect {
    https_redirect = true
    strip_query    = false
  }
}

resource "google_compute_url_map" "grpc" {
  name            = "grpc"
  default_service = google_compute_backend_service.by_protocol["GRPC"].id
}

resource "google_compute_region_url_map" "rich" {
  name            = "rich"
  default_service = google_compute_region_backend_service.by_protocol["HTTP"].id

  host_rule {
    hosts        = ["wiki.internal", "docs.internal"]
    path_matcher = "docs"
  }
  path_matcher {
    name            = "docs"
    default_service = google_compute_region_backend_service.by_protocol["HTTP"].self_link

    path_rule {
      paths   = ["/search", var.revised ? "/help/*" : "/api/*"]
      service = google_compute_region_backend_service.by_protocol["HTTP"].id
      route_action {
        url_rewrite {
          host_rewrite = "search.internal"
        }
      }
    }
  }
}

resource "google_compute_region_url_map" "minimal" {
  name            = "minimal"
  default_service = google_compute_region_backend_service.by_protocol["HTTP"].name
}
