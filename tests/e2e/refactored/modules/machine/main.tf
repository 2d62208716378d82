variable "name" { type = string }
variable "machine_type" { type = string }
variable "tags" { type = list(string) }
variable "labels" { type = map(string) }
variable "disk" { type = string }
variable "subnetwork" { type = string }
variable "account" { type = object({ name = string, scopes = optional(list(string), ["cloud-platform"]) }) }
variable "os_login" { default = true }
variable "protected" { default = null }

resource "google_compute_instance" "this" {
  name                = var.name
  machine_type        = var.machine_type
  tags                = concat(var.tags, ["ssh"])
  labels              = var.labels
  metadata            = { enable-oslogin = upper(var.os_login) }
  deletion_protection = var.protected

  metadata_startup_script = "echo made-up-secret-do-not-print"
  boot_disk {
    initialize_params {
      image = "projects/debian-cloud/global/images/family/debian-12"
      size  = 20
    }
  }
  attached_disk {
    source = var.disk
  }
  network_interface {
    subnetwork = var.subnetwork
    access_config {}
  }
  service_account {
    email  = "${var.account.name}@acme-shop.iam.gserviceaccount.com"
    scopes = [for scope in var.account.scopes : "https://www.googleapis.com/auth/${scope}"]
  }
}
