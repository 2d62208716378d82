variable "project" {
  description = "The project that holds the service account."
  type        = string
}

variable "name" {
  description = "The service account's ID, and the start of each role's."
  type        = string
  default     = "driftd"
}

variable "scanned_projects" {
  description = "The projects to scan."
  type        = set(string)
}

variable "services" {
  description = "The services that the account may read, named as in driftd's `services` setting. Null is all of them. It may always read Compute."
  type        = set(string)
  default     = null
}

variable "enable_apis" {
  description = "Enables in `project` the APIs that Google wants enabled for the caller. A destroy leaves them enabled."
  type        = bool
  default     = true
  nullable    = false
}

variable "organization" {
  description = "Lets the account read the grants, roles and policies of this organisation and all its folders, or only of `folders`."
  type = object({
    id      = string
    folders = optional(set(string))
  })
  default = null
}

variable "image_projects" {
  description = "Other projects whose private images your templates use."
  type        = set(string)
  default     = []
}

variable "state_buckets" {
  description = "The Cloud Storage buckets that hold Terraform state."
  type        = set(string)
  default     = []
}

variable "read_audit_logs" {
  description = "Grants logging.logEntries.list on scanned_projects, for `changes.source: audit-logs`. It also exposes their application logs."
  type        = bool
  default     = false
  nullable    = false
}

variable "workload_identity" {
  description = "The Kubernetes ServiceAccount that may act as this account, and the project of its GKE cluster."
  type = object({
    cluster_project = string
    namespace       = optional(string, "driftd")
    service_account = optional(string, "driftd")
  })
  default = null
}

variable "repair_actions" {
  description = <<-EOT
    The repairs that the account may make and undo. With none, it can write nothing. `revert` grants its closing class,
    and `revert-ordinary` its ordinary class apart from metadata. `revert-metadata` grants VM and project metadata, with
    iam.serviceAccounts.actAs on the whole project, which amounts to root on its VMs.
  EOT
  type        = set(string)
  default     = []
  nullable    = false

  validation {
    condition = alltrue([
      for action in var.repair_actions :
      contains(["detach-pool", "remove-pool-member", "restore-labels", "delete-template", "revert", "revert-ordinary", "revert-metadata"], action)
    ])
    error_message = "Each of repair_actions must be detach-pool, remove-pool-member, restore-labels, delete-template, revert, revert-ordinary or revert-metadata."
  }
}

variable "repair_projects" {
  description = "Where repair_actions are allowed. Null is all of scanned_projects."
  type        = set(string)
  default     = null
}
