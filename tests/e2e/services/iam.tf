resource "google_compute_subnetwork_iam_member" "users" {
  for_each   = toset(["group:web@example.com", "user:Ada@example.com"])
  subnetwork = google_compute_subnetwork.apps.name
  role       = "roles/compute.networkUser"
  member     = each.key
}

resource "google_compute_subnetwork_iam_binding" "users" {
  subnetwork = google_compute_subnetwork.data.id
  role       = "roles/compute.networkUser"
  members    = ["serviceAccount:db@acme.iam.gserviceaccount.com", var.revised ? "group:ops@example.com" : "group:dba@example.com"]
}

resource "google_compute_instance_iam_member" "on_call" {
  instance_name = google_compute_instance.app[0].name
  role          = "roles/compute.osAdminLogin"
  member        = "user:grace@example.com"

  condition {
    title       = "until-2030"
    description = "While on call"
    expression  = "request.time < timestamp('2030-01-01T00:00:00Z')"
  }
}

resource "google_compute_instance_iam_binding" "admins" {
  instance_name = google_compute_instance.app[0].self_link
  role          = "roles/compute.osAdminLogin"
  members       = ["group:ops@example.com"]
}

data "google_iam_policy" "viewers" {
  binding {
    role    = "roles/viewer"
    members = ["user:grace@example.com", "group:audit@example.com"]
  }
  binding {
    role    = "roles/compute.admin"
    members = ["group:ops@example.com"]
  }
}

resource "google_compute_instance_iam_policy" "app" {
  instance_name = google_compute_instance.app[1].name
  policy_data   = data.google_iam_policy.viewers.policy_data
}

resource "google_compute_disk_iam_policy" "data" {
  name        = google_compute_disk.data[0].name
  policy_data = data.google_iam_policy.viewers.policy_data
}

resource "google_compute_region_disk_iam_member" "shared" {
  name   = google_compute_region_disk.shared.name
  role   = "roles/compute.storageAdmin"
  member = "group:dba@example.com"
}

resource "google_compute_instance_template_iam_member" "db" {
  name   = google_compute_instance_template.db.name
  role   = "roles/compute.viewer"
  member = "domain:example.com"
}

resource "google_compute_instant_snapshot_iam_binding" "data" {
  name    = google_compute_instant_snapshot.data.name
  role    = "roles/compute.storageAdmin"
  members = ["group:dba@example.com"]
}

resource "google_compute_image" "base" {
  name        = "base"
  source_disk = google_compute_disk.data[0].id
}

resource "google_compute_image_iam_member" "base" {
  image  = google_compute_image.base.name
  role   = "roles/compute.imageUser"
  member = "allAuthenticatedUsers"
}

resource "google_compute_snapshot" "data" {
  name        = "data"
  source_disk = google_compute_disk.data[0].name
}

resource "google_compute_snapshot_iam_member" "data" {
  name   = google_compute_snapshot.data.name
  role   = "roles/compute.storageAdmin"
  member = "group:dba@example.com"
}
