# What provider 4.84.0 lacks.

resource "google_compute_region_security_policy" "minimal" {
  name = "minimal"
  type = "CLOUD_ARMOR"
}

resource "google_compute_instance_group_membership" "shared" {
  instance_group = google_compute_instance_group.shared.name
  instance       = google_compute_instance.shared.self_link
}

resource "google_compute_network" "newer" {
  name                         = "newer"
  auto_create_subnetworks      = false
  routing_mode                 = "GLOBAL"
  bgp_best_path_selection_mode = "STANDARD"
  bgp_always_compare_med       = true
  bgp_inter_region_cost        = "ADD_COST_TO_MED"
}

resource "google_compute_subnetwork" "newer" {
  name                             = "overlapping"
  network                          = google_compute_network.newer.id
  ip_cidr_range                    = "10.6.0.0/24"
  allow_subnet_cidr_routes_overlap = true
}

resource "google_compute_address" "newer" {
  name   = "newer"
  labels = local.labels
}

resource "google_compute_global_address" "newer" {
  name   = "newer"
  labels = local.labels
}

resource "google_compute_security_policy" "newer" {
  name   = "newer"
  labels = local.labels
}

resource "google_compute_interconnect_attachment" "newer" {
  name                     = "newer"
  type                     = "PARTNER"
  edge_availability_domain = "AVAILABILITY_DOMAIN_1"
  router                   = google_compute_router.minimal.id
  labels                   = local.labels
}

resource "google_compute_region_disk" "newer" {
  name                   = "newer"
  type                   = "hyperdisk-balanced-high-availability"
  replica_zones          = ["us-central1-a", "us-central1-b"]
  access_mode            = "READ_WRITE_MANY"
  provisioned_iops       = 3000
  provisioned_throughput = 140
}

resource "google_compute_instance_template" "newer" {
  name                       = "newer"
  machine_type               = "c4-standard-4"
  key_revocation_action_type = "STOP"
  disk {
    source_image           = local.image
    guest_os_features      = ["GVNIC", "UEFI_COMPATIBLE"]
    provisioned_throughput = 140
    storage_pool           = "${local.zone}/storagePools/fast"
  }
  network_interface {
    network    = "default"
    igmp_query = "IGMP_QUERY_V2"
  }
  network_interface {
    network_attachment = "${local.region}/networkAttachments/partner"
    vlan               = 7
  }
  scheduling {
    on_host_maintenance         = "TERMINATE"
    instance_termination_action = "STOP"
    availability_domain         = 2
    max_run_duration {
      seconds = 3600
      nanos   = 5
    }
    on_instance_stop_action {
      discard_local_ssd = true
    }
  }
  confidential_instance_config {
    confidential_instance_type = "SEV"
  }
  advanced_machine_features {
    enable_uefi_networking      = true
    performance_monitoring_unit = "STANDARD"
    turbo_mode                  = "ALL_CORE_MAX"
  }
}

resource "google_compute_instance" "newer" {
  name                       = "newer"
  machine_type               = "c4-standard-4"
  key_revocation_action_type = "STOP"
  boot_disk {
    initialize_params {
      image = local.image
    }
  }
  network_interface {
    network    = "default"
    igmp_query = "IGMP_QUERY_V2"
  }
  network_interface {
    network_attachment = "${local.region}/networkAttachments/partner"
    vlan               = 7
  }
  scheduling {
    on_host_maintenance         = "TERMINATE"
    instance_termination_action = "STOP"
    availability_domain         = 2
    max_run_duration {
      seconds = 3600
      nanos   = 5
    }
    on_instance_stop_action {
      discard_local_ssd = true
    }
  }
  confidential_instance_config {
    confidential_instance_type = "SEV"
  }
  advanced_machine_features {
    enable_uefi_networking      = true
    performance_monitoring_unit = "STANDARD"
    turbo_mode                  = "ALL_CORE_MAX"
  }
}

resource "google_compute_region_instance_group_manager" "newer" {
  name               = "newer"
  base_instance_name = "newer"
  version {
    instance_template = google_compute_instance_template.newer.self_link_unique
  }
  all_instances_config {
    labels   = { tier = "web" }
    metadata = { colour = "green" }
  }
  instance_lifecycle_policy {
    default_action_on_failure = "DO_NOTHING"
  }
  standby_policy {
    mode              = "SCALE_OUT_POOL"
    initial_delay_sec = 30
  }
  stateful_internal_ip {
    interface_name = "nic0"
    delete_rule    = "ON_PERMANENT_INSTANCE_DELETION"
  }
  stateful_external_ip {
    interface_name = "nic1"
  }
  instance_flexibility_policy {
    instance_selections {
      name          = "preferred"
      machine_types = ["n2-standard-4", "n2d-standard-4"]
      rank          = 1
    }
  }
  resource_policies {
    workload_policy = "${local.region}/resourcePolicies/close"
  }
  target_size_policy {
    mode = "BULK"
  }
}

resource "google_compute_region_autoscaler" "newer" {
  name   = "newer"
  target = google_compute_region_instance_group_manager.newer.id
  autoscaling_policy {
    min_replicas         = 1
    max_replicas         = 5
    stabilization_period = 120
    metric {
      name                       = "pubsub.googleapis.com/subscription/num_undelivered_messages"
      filter                     = "resource.type = pubsub_subscription"
      single_instance_assignment = 100
    }
  }
}

resource "google_compute_health_check" "newer" {
  name           = "newer"
  source_regions = ["us-central1", "us-east1", "us-west1"]
  grpc_tls_health_check {
    port               = 8443
    port_specification = "USE_FIXED_PORT"
    grpc_service_name  = "shop"
  }
}

resource "google_compute_global_forwarding_rule" "newer" {
  name                                                         = "newer"
  target                                                       = "all-apis"
  external_managed_backend_bucket_migration_state              = "TEST_BY_PERCENTAGE"
  external_managed_backend_bucket_migration_testing_percentage = 10
}

resource "google_compute_backend_service" "newer" {
  name                                          = "newer"
  ip_address_selection_policy                   = "PREFER_IPV6"
  service_lb_policy                             = "//networkservices.googleapis.com/projects/acme/locations/global/serviceLbPolicies/spray"
  external_managed_migration_state              = "TEST_BY_PERCENTAGE"
  external_managed_migration_testing_percentage = 10
  backend {
    group      = google_compute_instance_group.rich.self_link
    preference = "PREFERRED"
    custom_metrics {
      name            = "orca.cpu_utilization"
      dry_run         = true
      max_utilization = 0.6
    }
  }
  custom_metrics {
    name    = "orca.application_utilization"
    dry_run = true
  }
  cdn_policy {
    signed_url_cache_max_age_sec = 11
    request_coalescing           = true
  }
  iap {
    enabled              = true
    oauth2_client_id     = "shop"
    oauth2_client_secret = "made-up"
  }
  log_config {
    enable          = true
    optional_mode   = "CUSTOM"
    optional_fields = ["tls.protocol"]
  }
  max_stream_duration {
    seconds = 12
    nanos   = 13
  }
  strong_session_affinity_cookie {
    name = "basket"
    path = "/shop"
    ttl {
      seconds = 14
      nanos   = 15
    }
  }
  security_settings {
    aws_v4_authentication {
      access_key_id      = "made-up-id"
      access_key         = "made-up"
      access_key_version = "first"
      origin_region      = "us-east-2"
    }
  }
  tls_settings {
    sni                   = "shop.example.com"
    authentication_config = "//networksecurity.googleapis.com/projects/acme/locations/global/backendAuthenticationConfigs/shop"
    subject_alt_names {
      dns_name = "shop.example.com"
    }
    subject_alt_names {
      uniform_resource_identifier = "https://shop.example.com"
    }
  }
}

resource "google_compute_region_backend_service" "newer" {
  name = "newer"
  connection_tracking_policy {
    tracking_mode                                = "PER_SESSION"
    connection_persistence_on_unhealthy_backends = "NEVER_PERSIST"
    idle_timeout_sec                             = 120
    enable_strong_affinity                       = true
  }
  network_pass_through_lb_traffic_policy {
    zonal_affinity {
      spillover       = "ZONAL_AFFINITY_SPILL_CROSS_ZONE"
      spillover_ratio = 0.7
    }
  }
}

resource "google_compute_region_backend_service" "paired" {
  name = "paired"
  ha_policy {
    fast_ip_move = "GARP_RA"
  }
}
