apiVersion: v2
name: speechmill
description: The speechmill API, and GPU workers that scale on waiting work
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
