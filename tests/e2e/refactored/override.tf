resource "google_compute_route" "egress" {
  priority = 900
}
