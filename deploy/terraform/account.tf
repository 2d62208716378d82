resource "google_service_account" "this" {
  project      = var.project
  account_id   = var.name
  display_name = "driftd"
}

resource "google_service_account_iam_member" "workload_identity" {
  for_each = { for identity in var.workload_identity[*] : "gke" => identity }

  service_account_id = google_service_account.this.name
  role               = "roles/iam.workloadIdentityUser"
  member             = "serviceAccount:${each.value.cluster_project}.svc.id.goog[${each.value.namespace}/${each.value.service_account}]"
}
