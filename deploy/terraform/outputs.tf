output "service_account_email" {
  description = "For the chart's google.serviceAccount."
  value       = google_service_account.this.email
}
