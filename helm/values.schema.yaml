# The chart's own values. `make generate` adds `config` and the alerts' names, and writes driftd/values.schema.json.
# An object that lists its properties takes no others.
definitions:
  text: &text {type: string}
  flag: &flag {type: boolean}
  object: &object {type: object}
  objects: &objects {type: array, items: *object}
  labels: &labels {type: object, additionalProperties: *text}
  port: &port {type: integer, minimum: 1, maximum: 65535}
  positive: &positive {type: integer, minimum: 1}
  duration: &duration {type: string, pattern: "^([0-9]+[smhd])+$"}
  quantities: &quantities {type: object, additionalProperties: {type: [string, number]}}
  probe: &probe
    properties: {periodSeconds: *positive, timeoutSeconds: *positive, failureThreshold: *positive}

properties:
  # Helm passes this to every subchart.
  global: *object
  image:
    properties:
      repository: *text
      tag: *text
      digest: {type: string, pattern: "^(sha256:[0-9a-f]{64})?$"}
      pullPolicy: {enum: [Always, IfNotPresent, Never]}
  imagePullSecrets:
    type: array
    items: {properties: {name: *text}, required: [name]}
  gitSync:
    properties:
      repo: *text
      ref: {type: string, minLength: 1}
      period: {type: string, pattern: "^([0-9]+[smh])+$"}
      image: {type: string, minLength: 1}
      sshSecret: *text
      env: *objects
      envFrom: *objects
      resources:
        properties: {requests: *quantities, limits: *quantities}
  baseline: *text
  # With more, a shard's name could pass 63 characters.
  shards: {<<: *positive, maximum: 1000}
  fullnameOverride: {type: string, pattern: "^([a-z]([-a-z0-9]{0,51}[a-z0-9])?)?$"}
  serviceAccount:
    properties: {create: *flag, name: *text, annotations: *labels}
  google:
    properties:
      serviceAccount: {type: string, pattern: "^([^@]+@[^@]+)?$"}
      keySecret:
        properties: {name: *text, key: *text}
  env: *objects
  envFrom: *objects
  persistence:
    properties:
      enabled: *flag
      existingClaim: *text
      storageClass: {type: [string, "null"]}
      size: *text
  listen:
    properties:
      host: *text
      port: {<<: *port, minimum: 1024}
  service:
    properties: {port: *port, annotations: *labels}
  resources:
    properties: {requests: *quantities, limits: *quantities}
  probes:
    properties: {startup: *probe, liveness: *probe, readiness: *probe}
  podSecurityContext: *object
  securityContext: *object
  podAnnotations: *labels
  podLabels: *labels
  nodeSelector: *labels
  tolerations: *objects
  affinity: *object
  priorityClassName: *text
  extraVolumes: *objects
  extraVolumeMounts: *objects
  serviceMonitor:
    properties: {enabled: *flag, interval: *duration, labels: *labels}
  podMonitoring:
    properties: {enabled: *flag, interval: *duration}
  prometheusRule:
    properties: {enabled: *flag, labels: *labels}
  gkeRules:
    properties: {enabled: *flag}
  alerts:
    properties:
      runbookUrl: {type: string, pattern: "^[^#\\s]+$"}
      staleAfter: {<<: *duration, type: [string, "null"]}
      labels: *labels
      overrides:
        type: object
        additionalProperties:
          properties: {enabled: *flag, for: *duration, labels: *labels}
  dashboard:
    properties: {enabled: *flag, labels: *labels, annotations: *labels}
  networkPolicy:
    properties: {enabled: *flag, from: *objects, egress: *objects}
