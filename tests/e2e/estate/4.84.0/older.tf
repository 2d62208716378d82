# What only this provider spells this way.

resource "google_compute_backend_service" "guarded" {
  name = "guarded"
  iap {
    oauth2_client_id     = "shop"
    oauth2_client_secret = "made-up"
  }
}
