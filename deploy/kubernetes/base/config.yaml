# driftd's settings. config.example.yaml lists them all.
states:
  - gs://BUCKET/**/*.tfstate
