resource "google_compute_network_firewall_policy" "plain" {
  name        = "plain"
  description = var.revised ? "Revised" : "Rules are added one by one"
}

resource "google_compute_network_firewall_policy_rule" "rich" {
  firewall_policy         = google_compute_network_firewall_policy.plain.name
  priority                = 1000
  direction               = "INGRESS"
  action                  = "allow"
  description             = "Health checks"
  enable_logging          = true
  disabled                = var.revised
  rule_name               = "health-checks"
  target_service_accounts = ["web@acme.iam.gserviceaccount.com", "api@acme.iam.gserviceaccount.com"]

  match {
    src_ip_ranges = ["35.191.0.0/16", "130.211.0.0/22"]
    layer4_configs {
      ip_protocol = "tcp"
      ports       = ["443", "80"]
    }
  }
}

resource "google_compute_network_firewall_policy_rule" "minimal" {
  firewall_policy = google_compute_network_firewall_policy.plain.name
  priority        = 900
  direction       = "EGRESS"
  action          = "deny"

  match {
    dest_ip_ranges = ["192.0.2.0/24"]
    layer4_configs {
      ip_protocol = "all"
    }
  }
}

resource "google_compute_network_firewall_policy_association" "plain" {
  name              = "plain"
  firewall_policy   = google_compute_network_firewall_policy.plain.name
  attachment_target = google_compute_network.main.id
}

resource "google_compute_network_firewall_policy_with_rules" "whole" {
  name = "whole"

  rule {
    priority       = 1000
    direction      = "INGRESS"
    action         = "allow"
    description    = "SSH through IAP"
    enable_logging = true

    match {
      src_ip_ranges = ["35.235.240.0/20"]
      layer4_config {
        ip_protocol = "tcp"
        ports       = var.revised ? ["22", "3389"] : ["22"]
      }
    }
  }
  rule {
    priority  = 2000
    direction = "EGRESS"
    action    = "deny"

    match {
      dest_fqdns        = ["www.example.org", "example.net"]
      dest_region_codes = ["AQ"]
      layer4_config {
        ip_protocol = "udp"
      }
    }
  }
}

resource "google_compute_region_network_firewall_policy" "plain" {
  name        = "plain"
  description = var.revised ? "Revised" : "Rules are added one by one"
}

resource "google_compute_region_network_firewall_policy_rule" "rich" {
  firewall_policy         = google_compute_region_network_firewall_policy.plain.name
  priority                = 1000
  direction               = "INGRESS"
  action                  = "allow"
  description             = "Health checks"
  enable_logging          = true
  disabled                = var.revised
  rule_name               = "health-checks"
  target_service_accounts = ["web@acme.iam.gserviceaccount.com", "api@acme.iam.gserviceaccount.com"]

  match {
    src_ip_ranges = ["35.191.0.0/16", "130.211.0.0/22"]
    layer4_configs {
      ip_protocol = "tcp"
      ports       = ["443", "80"]
    }
  }
}

resource "google_compute_region_network_firewall_policy_rule" "minimal" {
  firewall_policy = google_compute_region_network_firewall_policy.plain.name
  priority        = 900
  direction       = "EGRESS"
  action          = "deny"

  match {
    dest_ip_ranges = ["192.0.2.0/24"]
    layer4_configs {
      ip_protocol = "all"
    }
  }
}

resource "google_compute_region_network_firewall_policy_association" "plain" {
  name              = "plain"
  firewall_policy   = google_compute_region_network_firewall_policy.plain.name
  attachment_target = google_compute_network.main.id
}

resource "google_compute_region_network_firewall_policy_with_rules" "whole" {
  name = "whole"

  rule {
    priority       = 1000
    direction      = "INGRESS"
    action         = "allow"
    description    = "SSH through IAP"
    enable_logging = true

    match {
      src_ip_ranges = ["35.235.240.0/20"]
      layer4_config {
        ip_protocol = "tcp"
        ports       = var.revised ? ["22", "3389"] : ["22"]
      }
    }
  }
  rule {
    priority  = 2000
    direction = "EGRESS"
    action    = "deny"

    match {
      dest_fqdns        = ["www.example.org", "example.net"]
      dest_region_codes = ["AQ"]
      layer4_config {
        ip_protocol = "udp"
      }
    }
  }
}

resource "google_compute_firewall_policy" "plain" {
  parent      = local.organisation
  short_name  = "plain"
  description = var.revised ? "Revised" : "Rules are added one by one"
}

resource "google_compute_firewall_policy_rule" "rich" {
  firewall_policy         = google_compute_firewall_policy.plain.id
  priority                = 1000
  direction               = "INGRESS"
  action                  = "allow"
  description             = "Health checks"
  enable_logging          = true
  disabled                = var.revised
  target_resources        = [google_compute_network.main.self_link]
  target_service_accounts = ["web@acme.iam.gserviceaccount.com", "api@acme.iam.gserviceaccount.com"]

  match {
    src_ip_ranges = ["35.191.0.0/16", "130.211.0.0/22"]
    layer4_configs {
      ip_protocol = "tcp"
      ports       = ["443", "80"]
    }
  }
}

resource "google_compute_firewall_policy_rule" "minimal" {
  firewall_policy = google_compute_firewall_policy.plain.name
  priority        = 900
  direction       = "EGRESS"
  action          = "deny"

  match {
    dest_ip_ranges = ["192.0.2.0/24"]
    layer4_configs {
      ip_protocol = "all"
    }
  }
}

resource "google_compute_firewall_policy_association" "plain" {
  name              = "plain"
  firewall_policy   = google_compute_firewall_policy.plain.id
  attachment_target = "folders/987654321098"
}

resource "google_compute_firewall_policy_with_rules" "whole" {
  parent     = local.organisation
  short_name = "whole"

  rule {
    priority       = 1000
    direction      = "INGRESS"
    action         = "allow"
    description    = "SSH through IAP"
    enable_logging = true

    match {
      src_ip_ranges = ["35.235.240.0/20"]
      layer4_config {
        ip_protocol = "tcp"
        ports       = var.revised ? ["22", "3389"] : ["22"]
      }
    }
  }
  rule {
    priority  = 2000
    direction = "EGRESS"
    action    = "deny"

    match {
      dest_fqdns        = ["www.example.org", "example.net"]
      dest_region_codes = ["AQ"]
      layer4_config {
        ip_protocol = "udp"
      }
    }
  }
}
