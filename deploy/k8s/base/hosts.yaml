apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: hosts
spec:
  replicas: 2
  serviceName: hosts
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: hosts}
  template:
    metadata:
      labels: {app.kubernetes.io/name: hosts, recoup/plane: host}
    spec:
      serviceAccountName: recoup
      # A Service named recoup-* would else set RECOUP_* variables.
      enableServiceLinks: false
      # The pod's pause process then reaps the orphans that agents and gates leave.
      shareProcessNamespace: true
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        # By default every start would change the mode of every file in every workspace.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: recoup
          image: recoup-host
          args: [serve, executor, materializer]
          envFrom:
            - configMapRef: {name: host-settings}
          env:
            - {name: HOME, value: /data}
            - {name: RECOUP_HOME, value: /data/recoup}
            - {name: RECOUP_LISTEN, value: ":7100"}
            - {name: RECOUP_HEALTH, value: ":7101"}
            - {name: RECOUP_HTTP, value: ":7102"}
            - {name: RECOUP_TLS_CERT, value: /etc/recoup/tls/tls.crt}
            - {name: RECOUP_TLS_KEY, value: /etc/recoup/tls/tls.key}
            - {name: RECOUP_TLS_CLIENT_CA, value: /etc/recoup/tls/ca.crt}
            - {name: RECOUP_SECRETS, value: /etc/recoup/secrets}
            # For metrics. An agent can find it, so it is not the token that launch takes.
            - name: RECOUP_READ_TOKEN
              valueFrom: {secretKeyRef: {name: tokens, key: hosts-read, optional: true}}
          ports:
            - {name: grpc, containerPort: 7100}
            - {name: health, containerPort: 7101}
            - {name: https, containerPort: 7102}
          startupProbe:
            grpc: {port: 7101, service: liveness}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            grpc: {port: 7101}
            periodSeconds: 5
            timeoutSeconds: 3
          # Patient, because builds starve a host and a restart interrupts every turn on it.
          livenessProbe:
            grpc: {port: 7101, service: liveness}
            timeoutSeconds: 10
            failureThreshold: 12
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 8Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tls, mountPath: /etc/recoup/tls, readOnly: true}
            - {name: secrets, mountPath: /etc/recoup/secrets, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tls
          secret: {secretName: hosts-tls}
        - name: secrets
          secret: {secretName: host-secrets, optional: true}
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
---
# The pool is the SRV records of the port named grpc.
apiVersion: v1
kind: Service
metadata:
  name: hosts
spec:
  clusterIP: None
  # A task stays on its host, so a host must keep its name while it is unready.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: hosts}
  ports:
    - {name: grpc, port: 7100, targetPort: grpc}
    - {name: https, port: 7102, targetPort: https}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: hosts
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: hosts}
