locals {
  services = jsondecode(file("${path.module}/services.json"))
  named    = var.services == null ? toset(keys(local.services)) : setsubtract(var.services, ["compute"])
  chosen   = [for name, needs in local.services : needs if contains(local.named, name) || (name == "projects" && contains(local.named, "iam"))]

  read_permissions  = distinct(flatten([jsondecode(file("${path.module}/read-permissions.json")), local.chosen[*].project]))
  image_permissions = ["compute.images.get", "compute.images.getFromFamily"]
  log_permissions   = var.read_audit_logs ? ["logging.logEntries.list"] : []

  # A project's custom role can be granted only there, so each project gets its own.
  readable = merge(
    { for project in var.image_projects : project => local.image_permissions },
    { for project in var.scanned_projects : project => concat(local.read_permissions, local.log_permissions) },
  )
}

resource "google_project_iam_custom_role" "read" {
  for_each = local.readable

  project     = each.key
  role_id     = "${replace(var.name, "-", "_")}_read"
  title       = "driftd reader"
  description = "The reads that a driftd scan makes."
  permissions = each.value

  lifecycle {
    precondition {
      condition     = length(setsubtract(local.named, keys(local.services))) == 0
      error_message = "Each of services must be one of: compute, ${join(", ", keys(local.services))}."
    }
  }
}

resource "google_project_iam_member" "read" {
  for_each = local.readable

  project = each.key
  role    = google_project_iam_custom_role.read[each.key].name
  member  = google_service_account.this.member
}

# Google checks these APIs in the project of the account that calls, whichever project is read.
resource "google_project_service" "read" {
  for_each = toset([for api in flatten(local.chosen[*].apis) : api if var.enable_apis])

  project            = var.project
  service            = each.key
  disable_on_destroy = false
}

resource "google_storage_bucket_iam_member" "state" {
  for_each = var.state_buckets

  bucket = each.key
  role   = "roles/storage.objectViewer"
  member = google_service_account.this.member
}
