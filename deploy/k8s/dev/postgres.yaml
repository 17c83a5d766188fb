# One server with no TLS and no backup: for development only.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: postgres
spec:
  serviceName: postgres
  selector:
    matchLabels: {app.kubernetes.io/name: postgres}
  template:
    metadata:
      labels: {app.kubernetes.io/name: postgres}
    spec:
      serviceAccountName: recoup
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        # PostgreSQL refuses a data directory that its group may write to.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: postgres
          image: postgres:17
          # In place of the image's entry point, so that any image with PostgreSQL on PATH will do.
          command:
            - sh
            - -ec
            - |
              if [ ! -d /data/db ]; then
                rm -rf /data/new
                initdb -D /data/new -U recoup --pwfile /etc/database/password --auth scram-sha-256 -E UTF8 --locale C
                echo 'host all all all scram-sha-256' >>/data/new/pg_hba.conf
                mv /data/new /data/db
              fi
              exec postgres -D /data/db -h '*' -k ''
          ports:
            - {name: postgres, containerPort: 5432}
          readinessProbe:
            exec: {command: [pg_isready, -h, 127.0.0.1, -U, recoup, -d, postgres]}
            periodSeconds: 3
            timeoutSeconds: 3
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: password, mountPath: /etc/database, readOnly: true}
      volumes:
        - name: password
          secret: {secretName: database}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 2Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: postgres
spec:
  selector: {app.kubernetes.io/name: postgres}
  ports:
    - {name: postgres, port: 5432, targetPort: postgres}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: postgres
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: postgres}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {recoup/plane: control}
      ports: [{port: 5432}]
