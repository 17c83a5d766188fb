# What launch and recovery have in common. It is a patch to both.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: control
spec:
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    spec:
      serviceAccountName: recoup
      # A Service named recoup-* would else set RECOUP_* variables.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: recoup
          image: recoup-control
          envFrom:
            - configMapRef: {name: control-settings}
          env:
            - {name: RECOUP_HOME, value: /tmp/recoup}
            - {name: RECOUP_LISTEN, value: ":7100"}
            - {name: RECOUP_HEALTH, value: ":7101"}
            - {name: RECOUP_HTTP, value: ":7102"}
            - {name: RECOUP_TLS_CERT, value: /etc/recoup/tls/tls.crt}
            - {name: RECOUP_TLS_KEY, value: /etc/recoup/tls/tls.key}
            - {name: RECOUP_TLS_CA, value: /etc/recoup/tls/ca.crt}
            - {name: RECOUP_TLS_CLIENT_CA, value: /etc/recoup/tls/ca.crt}
            - name: RECOUP_DB
              valueFrom: {secretKeyRef: {name: database, key: url}}
            - name: RECOUP_TOKEN
              valueFrom: {secretKeyRef: {name: tokens, key: write}}
            - name: RECOUP_READ_TOKEN
              valueFrom: {secretKeyRef: {name: tokens, key: read}}
          ports:
            - {name: grpc, containerPort: 7100}
            - {name: health, containerPort: 7101}
            - {name: https, containerPort: 7102}
          # A replica answers no probe until it has reached the database and migrated it.
          startupProbe:
            grpc: {port: 7101, service: liveness}
            periodSeconds: 2
            failureThreshold: 300
          readinessProbe:
            grpc: {port: 7101}
            periodSeconds: 5
            timeoutSeconds: 3
          # A restart does not mend a database, so this one passes in an outage.
          livenessProbe:
            grpc: {port: 7101, service: liveness}
            timeoutSeconds: 5
          lifecycle:
            # New connections still arrive until every node has dropped the endpoint.
            preStop: {sleep: {seconds: 3}}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tls, mountPath: /etc/recoup/tls, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tmp
          emptyDir: {}
