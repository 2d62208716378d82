locals {
  organizations = { for organization in var.organization[*] : "this" => organization }
  policy_permissions = [
    for name in local.read_permissions : name if length(regexall("^compute[.](firewall|security)Policies[.]", name)) > 0
  ]
}

# A folder cannot hold a custom role, so the organisation holds it even when only folders are read.
resource "google_organization_iam_custom_role" "read" {
  for_each = local.organizations

  org_id      = each.value.id
  role_id     = "${replace(var.name, "-", "_")}_read"
  title       = "driftd reader"
  description = "The reads that a driftd scan makes of an organisation and its folders."
  permissions = flatten([local.policy_permissions, local.chosen[*].organization])
}

resource "google_organization_iam_member" "read" {
  for_each = { for key, organization in local.organizations : key => organization if organization.folders == null }

  org_id = each.value.id
  role   = google_organization_iam_custom_role.read[each.key].name
  member = google_service_account.this.member
}

resource "google_folder_iam_member" "read" {
  for_each = toset(flatten([for each in local.organizations : each.folders if each.folders != null]))

  folder = "folders/${trimprefix(each.key, "folders/")}"
  role   = google_organization_iam_custom_role.read["this"].name
  member = google_service_account.this.member
}
