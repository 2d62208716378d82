# driftd's settings. config.example.yaml lists them all.
states:
  - gs://BUCKET/**/*.tfstate
# Only the daemon variant repairs. The CronJob has no volume for a journal, and never writes whatever the mode.
remediation:
  mode: disabled
