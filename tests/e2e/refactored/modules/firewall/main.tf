variable "name" { type = string }
variable "sources" { type = set(string) }
variable "targets" { type = list(string) }
variable "rules" { type = list(object({ protocol = string, ports = optional(list(string)) })) }
variable "priority" { default = 1000 }
variable "logged" { default = false }

resource "google_compute_firewall" "this" {
  name          = "allow-${var.name}"
  network       = "main"
  priority      = var.priority
  source_ranges = var.sources
  target_tags   = var.targets
  dynamic "allow" {
    for_each = var.rules
    content {
      protocol = allow.value.protocol
      ports    = allow.value.ports
    }
  }
  dynamic "log_config" {
    for_each = var.logged ? [1] : []
    content {
      metadata = "INCLUDE_ALL_METADATA"
    }
  }
}
