terraform {
  required_providers {
    google = { source = "hashicorp/google", version = "7.33.0" }
  }
}

provider "google" {
  project       = "acme"
  region        = "us-central1"
  zone          = "us-central1-a"
}

locals {
  image  = "debian-cloud/debian-12"
  labels = { env = "prod" }
  # Links to things that need not exist, since the simulator does not look.
  global = "https://www.googleapis.com/compute/v1/projects/acme/global"
  region = "https://www.googleapis.com/compute/v1/projects/acme/regions/us-central1"
  zone   = "https://www.googleapis.com/compute/v1/projects/acme/zones/us-central1-a"
}
