apiVersion: v2
name: towline-agent
description: Joins a cluster to a Towline hub. It only dials out.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.32.0-0"
