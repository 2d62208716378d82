# Richly configured.

resource "google_compute_instance_group" "rich" {
  name        = "rich-group"
  description = "A group"
  network     = google_compute_network.rich.id
  instances   = [google_compute_instance.rich.self_link]
  named_port {
    name = "http"
    port = 8080
  }
}

resource "google_compute_instance_group_manager" "rich" {
  name                           = "rich"
  description                    = "A MIG"
  base_instance_name             = "zonal"
  target_size                    = 3
  target_pools                   = [google_compute_target_pool.rich.id]
  list_managed_instances_results = "PAGINATED"
  version {
    name              = "stable"
    instance_template = google_compute_instance_template.rich.self_link_unique
  }
  version {
    name              = "canary"
    instance_template = google_compute_instance_template.plain.self_link
    target_size {
      fixed = 1
    }
  }
  named_port {
    name = "http"
    port = 8080
  }
  named_port {
    name = "https"
    port = 8443
  }
  auto_healing_policies {
    health_check      = google_compute_health_check.rich["http"].id
    initial_delay_sec = 120
  }
  update_policy {
    type                           = "PROACTIVE"
    minimal_action                 = "REFRESH"
    most_disruptive_allowed_action = "RESTART"
    replacement_method             = "RECREATE"
    max_surge_fixed                = 0
    max_unavailable_fixed          = 2
  }
  instance_lifecycle_policy {
    force_update_on_repair = "YES"
  }
  stateful_disk {
    device_name = "root"
    delete_rule = "ON_PERMANENT_INSTANCE_DELETION"
  }
}

resource "google_compute_region_instance_group_manager" "rich" {
  name                             = "rich"
  base_instance_name               = "regional"
  target_pools                     = [google_compute_target_pool.rich.self_link]
  distribution_policy_zones        = ["us-central1-b", "us-central1-a"]
  distribution_policy_target_shape = "BALANCED"
  version {
    instance_template = google_compute_instance_template.rich.id
  }
  version {
    instance_template = google_compute_instance_template.plain.id
    target_size {
      percent = 10
    }
  }
  update_policy {
    type                         = "OPPORTUNISTIC"
    minimal_action               = "REPLACE"
    instance_redistribution_type = "NONE"
    max_surge_percent            = 20
    max_unavailable_percent      = 30
  }
}

resource "google_compute_region_autoscaler" "rich" {
  name        = "rich"
  description = "An autoscaler"
  target      = google_compute_region_instance_group_manager.rich.id
  autoscaling_policy {
    min_replicas    = 1
    max_replicas    = 9
    cooldown_period = 90
    mode            = "ONLY_UP"
    cpu_utilization {
      target            = 0.7
      predictive_method = "OPTIMIZE_AVAILABILITY"
    }
    load_balancing_utilization {
      target = 0.6
    }
    metric {
      name   = "custom.googleapis.com/queue"
      target = 2.5
      type   = "GAUGE"
    }
    scale_in_control {
      time_window_sec = 300
      max_scaled_in_replicas {
        percent = 15
      }
    }
    scaling_schedules {
      name                  = "mornings"
      description           = "Before the shops open"
      schedule              = "0 7 * * *"
      time_zone             = "Europe/London"
      duration_sec          = 3600
      min_required_replicas = 4
      disabled              = true
    }
  }
}

resource "google_compute_instance_group_manager" "scaled" {
  name               = "scaled"
  base_instance_name = "scaled"
  version {
    instance_template = google_compute_instance_template.plain.id
  }
}

resource "google_compute_autoscaler" "rich" {
  name   = "rich"
  target = google_compute_instance_group_manager.scaled.name
  autoscaling_policy {
    min_replicas = 1
    max_replicas = 5
    scale_in_control {
      max_scaled_in_replicas {
        fixed = 2
      }
    }
    scaling_schedules {
      name                  = "evenings"
      schedule              = "0 18 * * *"
      duration_sec          = 600
      min_required_replicas = 0
    }
  }
}
