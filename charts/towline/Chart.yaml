apiVersion: v2
name: towline
description: A GitOps job runner for Kubernetes
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.32.0-0"
