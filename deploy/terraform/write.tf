locals {
  permissions_by_action = jsondecode(file("${path.module}/write-permissions.json"))
  write_permissions     = toset(flatten([for action in var.repair_actions : local.permissions_by_action[action]]))

  repair_projects = var.repair_projects == null ? var.scanned_projects : var.repair_projects
  writable        = toset([for project in local.repair_projects : project if length(var.repair_actions) > 0])
}

resource "google_project_iam_custom_role" "write" {
  for_each = local.writable

  project     = each.key
  role_id     = "${replace(var.name, "-", "_")}_write"
  title       = "driftd repairer"
  description = "What driftd needs to make and undo: ${join(", ", var.repair_actions)}."
  permissions = local.write_permissions

  lifecycle {
    precondition {
      condition     = contains(var.scanned_projects, each.key)
      error_message = "Each of repair_projects must be in scanned_projects, since a repair needs the read role too."
    }
  }
}

resource "google_project_iam_member" "write" {
  for_each = local.writable

  project = each.key
  role    = google_project_iam_custom_role.write[each.key].name
  member  = google_service_account.this.member
}
