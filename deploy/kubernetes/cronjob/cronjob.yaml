# Written from helm/driftd by `make generate`. To change it, add a patch to kustomization.yaml.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: driftd-scan
  labels:
    app.kubernetes.io/instance: driftd-scan
    app.kubernetes.io/name: driftd
    app.kubernetes.io/version: 0.2.0
spec:
  schedule: '*/30 * * * *'
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      activeDeadlineSeconds: 1500
      template:
        metadata:
          labels:
            app.kubernetes.io/instance: driftd-scan
            app.kubernetes.io/name: driftd
            app.kubernetes.io/version: 0.2.0
        spec:
          serviceAccountName: driftd
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            fsGroup: 65532
            fsGroupChangePolicy: OnRootMismatch
            runAsGroup: 65532
            runAsNonRoot: true
            runAsUser: 65532
            seccompProfile:
              type: RuntimeDefault
          containers:
          - name: driftd
            image: driftd:0.2.0
            imagePullPolicy: IfNotPresent
            args:
            - scan
            - --format=json
            - --fail-on=never
            env:
            - name: DRIFTD_CONFIG
              value: /etc/driftd/config.yaml
            resources:
              limits:
                memory: 512Mi
              requests:
                cpu: 100m
                memory: 256Mi
            securityContext:
              allowPrivilegeEscalation: false
              capabilities:
                drop:
                - ALL
              readOnlyRootFilesystem: true
            volumeMounts:
            - name: config
              mountPath: /etc/driftd
              readOnly: true
          volumes:
          - name: config
            configMap:
              name: driftd
          restartPolicy: Never
