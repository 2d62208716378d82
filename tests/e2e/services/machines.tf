resource "google_compute_disk" "data" {
  count = 2
  name  = "data-${count.index}"
  size  = 20
}

resource "google_compute_region_disk" "shared" {
  name          = "shared"
  size          = 200
  replica_zones = ["us-central1-a", "us-central1-b"]
}

resource "google_compute_resource_policy" "rich" {
  name        = "rich"
  description = "Weekly backups"

  snapshot_schedule_policy {
    schedule {
      weekly_schedule {
        day_of_weeks {
          day        = "THURSDAY"
          start_time = "04:00"
        }
        day_of_weeks {
          day        = "MONDAY"
          start_time = "04:00"
        }
      }
    }
    retention_policy {
      max_retention_days    = var.revised ? 30 : 14
      on_source_disk_delete = "APPLY_RETENTION_POLICY"
    }
    snapshot_properties {
      labels            = { kind = "backup" }
      storage_locations = ["us"]
      guest_flush       = true
    }
  }
}

resource "google_compute_resource_policy" "minimal" {
  name = "minimal"

  snapshot_schedule_policy {
    schedule {
      daily_schedule {
        days_in_cycle = 1
        start_time    = "04:00"
      }
    }
  }
}

resource "google_compute_resource_policy" "office_hours" {
  name = "office-hours"

  instance_schedule_policy {
    time_zone = "Europe/London"
    vm_start_schedule {
      schedule = "0 8 * * 1-5"
    }
    vm_stop_schedule {
      schedule = "0 19 * * 1-5"
    }
  }
}

resource "google_compute_resource_policy" "spread" {
  name = "spread"
  group_placement_policy {
    availability_domain_count = 2
  }
}

resource "google_compute_disk_resource_policy_attachment" "data" {
  name = google_compute_resource_policy.rich.name
  disk = google_compute_disk.data[0].name
}

resource "google_compute_region_disk_resource_policy_attachment" "shared" {
  name = google_compute_resource_policy.minimal.name
  disk = google_compute_region_disk.shared.name
}

resource "google_compute_resource_policy_attachment" "app" {
  name     = google_compute_resource_policy.office_hours.name
  instance = google_compute_instance.app[1].name
}

resource "google_compute_instant_snapshot" "data" {
  name        = "data"
  description = "Before the upgrade"
  source_disk = google_compute_disk.data[0].self_link
  labels      = local.labels
}

resource "google_compute_region_instant_snapshot" "shared" {
  name        = "shared"
  source_disk = google_compute_region_disk.shared.id
}

resource "google_compute_instance_template" "db" {
  name         = "db"
  machine_type = "e2-small"

  disk {
    source_image = "debian-cloud/debian-12"
  }
  network_interface {
    subnetwork = google_compute_subnetwork.data.id
  }
}

resource "google_compute_instance_group_manager" "db" {
  name               = "db"
  base_instance_name = "db"
  version {
    instance_template = google_compute_instance_template.db.id
  }
}

resource "google_compute_per_instance_config" "primary" {
  name                       = "db-primary"
  instance_group_manager     = google_compute_instance_group_manager.db.name
  remove_instance_on_destroy = true

  preserved_state {
    metadata = { role = var.revised ? "standby" : "primary" }
    disk {
      device_name = "data"
      source      = google_compute_disk.data[1].id
    }
  }
}

resource "google_compute_region_instance_group_manager" "cache" {
  name               = "cache"
  base_instance_name = "cache"
  version {
    instance_template = google_compute_instance_template.db.self_link
  }
}

resource "google_compute_region_per_instance_config" "first" {
  name                             = "cache-first"
  region_instance_group_manager    = google_compute_region_instance_group_manager.cache.name
  remove_instance_state_on_destroy = true

  preserved_state {
    metadata = { shard = "0" }
  }
}
