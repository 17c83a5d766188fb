# control.yaml has the rest of the pod.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: launch
  labels: {recoup/plane: control}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: launch}
  template:
    metadata:
      labels: {app.kubernetes.io/name: launch, recoup/plane: control}
    spec:
      containers:
        - name: recoup
          args: [serve, launch, "--recovery=recovery.recoup.svc.cluster.local:7100"]
      volumes:
        - name: tls
          secret: {secretName: launch-tls}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: launch}
---
apiVersion: v1
kind: Service
metadata:
  name: launch
spec:
  selector: {app.kubernetes.io/name: launch}
  ports:
    - {name: grpc, port: 7100, targetPort: grpc}
    - {name: https, port: 7102, targetPort: https}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: launch
spec:
  maxUnavailable: 1
  # In a database outage no replica is ready, which must not hold up a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: launch}
