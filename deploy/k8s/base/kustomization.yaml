apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: recoup
resources:
  - namespace.yaml
  - launch.yaml
  - recovery.yaml
  - hosts.yaml
  - monitor.yaml
  - network.yaml
patches:
  - path: control.yaml
    target: {kind: Deployment, labelSelector: recoup/plane=control}
# Each flag of `recoup serve` is also a RECOUP_* variable. An overlay changes these
# with `behavior: merge`, which rolls the pods.
configMapGenerator:
  - name: control-settings
    literals:
      - RECOUP_POOL=hosts.recoup.svc.cluster.local:7100
  - name: host-settings
    literals:
      - RECOUP_MAX_AGENTS=8
      - GIT_AUTHOR_NAME=Recoup
      - GIT_AUTHOR_EMAIL=recoup@localhost
      - GIT_COMMITTER_NAME=Recoup
      - GIT_COMMITTER_EMAIL=recoup@localhost
