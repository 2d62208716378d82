resource "google_compute_security_policy" "rich" {
  name        = "rich"
  description = "The shop"
  labels      = local.labels

  adaptive_protection_config {
    layer_7_ddos_defense_config {
      enable = true
    }
  }
  advanced_options_config {
    json_parsing = "STANDARD"
    log_level    = "VERBOSE"
  }
  rule {
    priority    = 2147483647
    action      = "allow"
    description = "Everyone else"
    match {
      versioned_expr = "SRC_IPS_V1"
      config {
        src_ip_ranges = ["*"]
      }
    }
  }
  rule {
    priority = 1000
    action   = var.revised ? "deny(404)" : "deny(403)"
    match {
      versioned_expr = "SRC_IPS_V1"
      config {
        src_ip_ranges = ["203.0.113.0/24", "192.0.2.0/24"]
      }
    }
  }
  rule {
    priority = 500
    action   = "rate_based_ban"
    preview  = true
    match {
      expr {
        expression = "request.path.matches('/login')"
      }
    }
    rate_limit_options {
      conform_action   = "allow"
      exceed_action    = "deny(429)"
      enforce_on_key   = "IP"
      ban_duration_sec = 600
      rate_limit_threshold {
        count        = 10
        interval_sec = 60
      }
    }
  }
}

resource "google_compute_security_policy" "edge" {
  name = "edge"
  type = "CLOUD_ARMOR_EDGE"
}

resource "google_compute_security_policy" "minimal" {
  name = "minimal"
}

resource "google_compute_security_policy_rule" "injection" {
  security_policy = google_compute_security_policy.minimal.name
  priority        = 100
  action          = "deny(403)"
  description     = "SQL injection"
  preview         = !var.revised

  match {
    expr {
      expression = "evaluatePreconfiguredWaf('sqli-v33-stable')"
    }
  }
  preconfigured_waf_config {
    exclusion {
      target_rule_set = "sqli-v33-stable"
      request_query_param {
        operator = "EQUALS"
        value    = "q"
      }
    }
  }
}

resource "google_compute_security_policy_rule" "default" {
  security_policy = google_compute_security_policy.minimal.name
  priority        = 2147483647
  action          = "deny(403)"
  description     = "Nobody else"

  match {
    versioned_expr = "SRC_IPS_V1"
    config {
      src_ip_ranges = ["*"]
    }
  }
}

resource "google_compute_region_security_policy" "rich" {
  name        = "rich"
  description = var.revised ? "The wiki" : "The docs"
  type        = "CLOUD_ARMOR"

  rules {
    priority = 1000
    action   = "deny(403)"
    match {
      expr {
        expression = "origin.region_code == 'AQ'"
      }
    }
  }
  rules {
    priority    = 2147483647
    action      = "allow"
    description = "Everyone else"
    match {
      versioned_expr = "SRC_IPS_V1"
      config {
        src_ip_ranges = ["*"]
      }
    }
  }
}

resource "google_compute_region_security_policy" "minimal" {
  name = "minimal"
  type = "CLOUD_ARMOR"
}

resource "google_compute_region_security_policy_rule" "office" {
  region          = "us-central1"
  security_policy = google_compute_region_security_policy.minimal.name
  priority        = 100
  action          = "allow"

  match {
    versioned_expr = "SRC_IPS_V1"
    config {
      src_ip_ranges = ["198.51.100.0/24", var.revised ? "192.0.2.0/25" : "192.0.2.0/24"]
    }
  }
}

resource "google_compute_organization_security_policy" "baseline" {
  parent     = local.organisation
  short_name = "baseline"
  type       = "CLOUD_ARMOR"
}

resource "google_compute_organization_security_policy_rule" "blocked" {
  policy_id = google_compute_organization_security_policy.baseline.id
  priority  = 100
  action    = "deny(403)"

  match {
    versioned_expr = "SRC_IPS_V1"
    config {
      src_ip_ranges = ["192.0.2.0/24"]
    }
  }
}

resource "google_compute_organization_security_policy_association" "baseline" {
  name          = "baseline"
  policy_id     = google_compute_organization_security_policy.baseline.id
  attachment_id = local.organisation
}
