# Written from helm/driftd by `make generate`. To change it, add a patch to kustomization.yaml.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: driftd
  labels:
    app.kubernetes.io/name: driftd
    app.kubernetes.io/instance: driftd
    app.kubernetes.io/version: 0.2.0
spec:
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: driftd
      app.kubernetes.io/instance: driftd
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: driftd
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
        - serve
        env:
        - name: DRIFTD_CONFIG
          value: /etc/driftd/config.yaml
        - name: DRIFTD_LEDGER
          value: /var/lib/driftd/ledger.db
        - name: DRIFTD_LISTEN
          value: 0.0.0.0:8080
        ports:
        - name: http
          containerPort: 8080
        livenessProbe:
          httpGet:
            path: /healthz
            port: http
          failureThreshold: 4
          periodSeconds: 30
          timeoutSeconds: 10
        readinessProbe:
          httpGet:
            path: /readyz
            port: http
          failureThreshold: 3
          periodSeconds: 10
          timeoutSeconds: 10
        startupProbe:
          httpGet:
            path: /healthz
            port: http
          failureThreshold: 36
          periodSeconds: 5
          timeoutSeconds: 5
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
        - name: ledger
          mountPath: /var/lib/driftd
      volumes:
      - name: config
        configMap:
          name: driftd
      - name: ledger
        persistentVolumeClaim:
          claimName: driftd
---
apiVersion: v1
kind: Service
metadata:
  name: driftd
  labels:
    app.kubernetes.io/name: driftd
    app.kubernetes.io/instance: driftd
    app.kubernetes.io/version: 0.2.0
spec:
  selector:
    app.kubernetes.io/name: driftd
    app.kubernetes.io/instance: driftd
  ports:
  - name: http
    port: 8080
    targetPort: http
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: driftd
  labels:
    app.kubernetes.io/name: driftd
    app.kubernetes.io/instance: driftd
    app.kubernetes.io/version: 0.2.0
spec:
  accessModes:
  - ReadWriteOnce
  resources:
    requests:
      storage: 1Gi
