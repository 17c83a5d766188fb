apiVersion: apps/v1
kind: Deployment
metadata:
  name: monitor
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: monitor}
  template:
    metadata:
      labels: {app.kubernetes.io/name: monitor}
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
          args:
            - ui
            - --address=:7180
            - --cert=/etc/recoup/tls/tls.crt
            - --key=/etc/recoup/tls/tls.key
            - --public-host=monitor.recoup.svc.cluster.local
          env:
            - {name: RECOUP_SERVER, value: "launch.recoup.svc.cluster.local:7100"}
            - {name: RECOUP_RECOVERY_SERVER, value: "recovery.recoup.svc.cluster.local:7100"}
            - {name: RECOUP_TLS_CA, value: /etc/recoup/tls/ca.crt}
            - name: RECOUP_TOKEN
              valueFrom: {secretKeyRef: {name: tokens, key: write}}
            - name: RECOUP_READ_TOKEN
              valueFrom: {secretKeyRef: {name: tokens, key: read}}
          ports:
            - {name: https, containerPort: 7180}
          readinessProbe:
            httpGet: {scheme: HTTPS, port: https, path: /healthz}
            periodSeconds: 5
          livenessProbe:
            httpGet: {scheme: HTTPS, port: https, path: /healthz}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tls, mountPath: /etc/recoup/tls, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: monitor-tls}
---
apiVersion: v1
kind: Service
metadata:
  name: monitor
spec:
  selector: {app.kubernetes.io/name: monitor}
  ports:
    - {name: https, port: 7180, targetPort: https}
