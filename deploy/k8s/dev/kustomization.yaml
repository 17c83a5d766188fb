apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: recoup
resources:
  - ../base
  - postgres.yaml
images:
  - {name: recoup-control, newTag: dev}
  - {name: recoup-host, newTag: dev}
