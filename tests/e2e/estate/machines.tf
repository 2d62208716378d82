# Richly configured. The simulator does not validate, so one machine can have settings that exclude each other.

resource "google_compute_disk" "rich" {
  name                      = "rich-data"
  description               = "A disk"
  type                      = "hyperdisk-balanced"
  size                      = 50
  provisioned_iops          = 3000
  provisioned_throughput    = 140
  physical_block_size_bytes = 16384
  labels                    = local.labels
}

resource "google_compute_region_disk" "rich" {
  name          = "rich"
  description   = "A regional disk"
  type          = "pd-ssd"
  size          = 200
  replica_zones = [local.zone, "us-central1-b"]
  labels        = local.labels
}

resource "google_compute_image" "rich" {
  name        = "rich"
  family      = "rich"
  source_disk = google_compute_disk.rich.id
  labels      = local.labels
}

resource "google_compute_snapshot" "rich" {
  name        = "rich"
  source_disk = google_compute_disk.rich.name
  labels      = local.labels
}

resource "google_compute_instance" "rich" {
  name                    = "rich"
  description             = "A VM"
  hostname                = "rich.example.com"
  machine_type            = "n2-standard-4"
  min_cpu_platform        = "Intel Ice Lake"
  can_ip_forward          = true
  deletion_protection     = true
  enable_display          = true
  desired_status          = "RUNNING"
  tags                    = ["web", "api"]
  labels                  = local.labels
  metadata                = { enable-oslogin = "FALSE", ssh-keys = "ops:ssh-ed25519 made-up ops" }
  metadata_startup_script = "echo started"
  resource_policies       = ["${local.region}/resourcePolicies/nightly"]
  boot_disk {
    auto_delete = false
    device_name = "root"
    initialize_params {
      image = local.image
      size  = 30
      type  = "pd-ssd"
    }
  }
  attached_disk {
    source      = google_compute_disk.rich.name
    device_name = "data"
    mode        = "READ_ONLY"
  }
  attached_disk {
    source = google_compute_region_disk.rich.id
  }
  scratch_disk {
    interface = "NVME"
  }
  network_interface {
    subnetwork  = google_compute_subnetwork.rich.name
    network_ip  = "10.2.0.10"
    nic_type    = "GVNIC"
    queue_count = 2
    stack_type  = "IPV4_IPV6"
    access_config {
      nat_ip                 = google_compute_address.rich.address
      network_tier           = "STANDARD"
      public_ptr_domain_name = "rich.example.com."
    }
    ipv6_access_config {
      network_tier           = "PREMIUM"
      public_ptr_domain_name = "six.example.com."
    }
    alias_ip_range {
      ip_cidr_range         = "10.4.1.0/24"
      subnetwork_range_name = "aliases"
    }
  }
  network_interface {
    network = "default"
    access_config {}
  }
  service_account {
    email  = "server@acme.iam.gserviceaccount.com"
    scopes = ["storage-ro", "https://www.googleapis.com/auth/logging.write"]
  }
  scheduling {
    automatic_restart           = false
    on_host_maintenance         = "TERMINATE"
    preemptible                 = true
    provisioning_model          = "SPOT"
    instance_termination_action = "STOP"
    min_node_cpus               = 3
    node_affinities {
      key      = "workload"
      operator = "IN"
      values   = ["web", "api"]
    }
    local_ssd_recovery_timeout {
      seconds = 7200
      nanos   = 5
    }
  }
  shielded_instance_config {
    enable_secure_boot          = true
    enable_integrity_monitoring = false
  }
  confidential_instance_config {
    enable_confidential_compute = true
  }
  advanced_machine_features {
    enable_nested_virtualization = true
    threads_per_core             = 1
    visible_core_count           = 4
  }
  guest_accelerator {
    type  = "nvidia-tesla-t4"
    count = 2
  }
  reservation_affinity {
    type = "SPECIFIC_RESERVATION"
    specific_reservation {
      key    = "compute.googleapis.com/reservation-name"
      values = ["held"]
    }
  }
  network_performance_config {
    total_egress_bandwidth_tier = "TIER_1"
  }
}

resource "google_compute_instance_template" "rich" {
  name_prefix             = "rich-"
  description             = "A template"
  instance_description    = "A VM from a template"
  machine_type            = "n2-standard-4"
  min_cpu_platform        = "Intel Ice Lake"
  can_ip_forward          = true
  tags                    = ["web", "api"]
  labels                  = { env = "prod", origin = "template" }
  metadata                = { enable-oslogin = "TRUE" }
  metadata_startup_script = "echo started"
  resource_policies       = ["${local.region}/resourcePolicies/nightly"]
  disk {
    source_image      = local.image
    device_name       = "root"
    disk_type         = "pd-ssd"
    disk_size_gb      = 30
    provisioned_iops  = 3000
    labels            = { role = "root" }
    resource_policies = ["${local.region}/resourcePolicies/backups"]
  }
  disk {
    type         = "SCRATCH"
    disk_type    = "local-ssd"
    disk_size_gb = 375
    interface    = "NVME"
  }
  disk {
    source      = google_compute_disk.rich.name
    mode        = "READ_ONLY"
    auto_delete = false
  }
  network_interface {
    subnetwork  = google_compute_subnetwork.rich.name
    nic_type    = "GVNIC"
    queue_count = 2
    stack_type  = "IPV4_IPV6"
    access_config {
      network_tier = "STANDARD"
    }
    ipv6_access_config {
      network_tier = "PREMIUM"
    }
    alias_ip_range {
      ip_cidr_range         = "/28"
      subnetwork_range_name = "aliases"
    }
  }
  service_account {
    email  = "default"
    scopes = ["cloud-platform", "trace"]
  }
  scheduling {
    automatic_restart           = false
    on_host_maintenance         = "TERMINATE"
    preemptible                 = true
    provisioning_model          = "SPOT"
    instance_termination_action = "STOP"
    min_node_cpus               = 3
    node_affinities {
      key      = "workload"
      operator = "IN"
      values   = ["web", "api"]
    }
    local_ssd_recovery_timeout {
      seconds = 7200
      nanos   = 5
    }
  }
  shielded_instance_config {
    enable_secure_boot          = true
    enable_integrity_monitoring = false
  }
  confidential_instance_config {
    enable_confidential_compute = true
  }
  advanced_machine_features {
    enable_nested_virtualization = true
    threads_per_core             = 1
    visible_core_count           = 4
  }
  guest_accelerator {
    type  = "nvidia-tesla-t4"
    count = 2
  }
  reservation_affinity {
    type = "SPECIFIC_RESERVATION"
    specific_reservation {
      key    = "compute.googleapis.com/reservation-name"
      values = ["held"]
    }
  }
  network_performance_config {
    total_egress_bandwidth_tier = "TIER_1"
  }
}

resource "google_compute_region_instance_template" "rich" {
  name         = "rich"
  machine_type = "e2-small"
  labels       = local.labels
  metadata     = { startup-script = "echo started" }
  disk {
    source_image = google_compute_image.rich.self_link
  }
  disk {
    disk_name    = "only-one"
    disk_size_gb = 20
  }
  network_interface {
    network    = google_compute_network.rich.id
    subnetwork = google_compute_subnetwork.rich.id
    network_ip = "10.2.0.11"
    access_config {
      nat_ip = "192.0.2.11"
    }
    alias_ip_range {
      ip_cidr_range = "10.4.2.0/24"
    }
  }
  service_account {
    email  = "server@acme.iam.gserviceaccount.com"
    scopes = []
  }
}

resource "google_compute_instance_from_template" "rich" {
  name                     = "from-template"
  source_instance_template = google_compute_instance_template.rich.self_link_unique
  machine_type             = "n2-standard-8"
  labels                   = local.labels
}

resource "google_compute_instance_template" "plain" {
  name         = "plain"
  machine_type = "e2-small"
  disk {
    source_image = local.image
  }
  network_interface {
    network = "default"
  }
}

resource "google_compute_instance_from_template" "plain" {
  name                     = "plain"
  source_instance_template = google_compute_instance_template.plain.self_link
}
