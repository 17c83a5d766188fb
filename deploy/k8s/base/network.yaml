# This selects every pod, so whatever no policy allows is refused.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: dns-only
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: control
spec:
  podSelector:
    matchLabels: {recoup/plane: control}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchExpressions:
              - {key: app.kubernetes.io/name, operator: In, values: [launch, monitor]}
        - namespaceSelector:
            matchLabels: {recoup/client: "true"}
      ports: [{port: 7100}, {port: 7102}]
  egress:
    - to:
        - podSelector:
            matchExpressions:
              - {key: app.kubernetes.io/name, operator: In, values: [recovery, hosts]}
      ports: [{port: 7100}]
    # PostgreSQL, wherever it is.
    - ports: [{port: 5432}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: hosts
spec:
  podSelector:
    matchLabels: {recoup/plane: host}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {recoup/plane: control}
      ports: [{port: 7100}]
  egress:
    # Git, packages and models. Agents run here, so private and link-local addresses are left out.
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
      ports: [{port: 443}, {port: 22}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: monitor
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: monitor}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {recoup/client: "true"}
      ports: [{port: 7180}]
  egress:
    - to:
        - podSelector:
            matchLabels: {recoup/plane: control}
      ports: [{port: 7100}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: telemetry
spec:
  podSelector:
    matchExpressions:
      - {key: recoup/plane, operator: Exists}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {recoup/telemetry: "true"}
      ports: [{port: 7102}]
  egress:
    - to:
        - namespaceSelector:
            matchLabels: {recoup/telemetry: "true"}
      ports: [{port: 4317}, {port: 4318}]
