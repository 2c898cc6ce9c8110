{{- with .Values.autoscaling }}
{{- if .enabled }}
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: {{ $.Release.Name }}-backlog
  labels: {{- include "speechmill.selector" $ | nindent 4 }}
spec:
  secretTargetRef:
    - {parameter: token, name: {{ .keySecret.name }}, key: {{ .keySecret.key }}}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{ $.Release.Name }}-worker
  labels: {{- include "speechmill.selector" $ | nindent 4 }}
spec:
  scaleTargetRef:
    name: {{ $.Release.Name }}-worker
  minReplicaCount: {{ .minReplicas }}
  maxReplicaCount: {{ .maxReplicas }}
  pollingInterval: 15
  cooldownPeriod: {{ .cooldownSeconds }}
  triggers:
    # Not Redis's queue, which is all but empty however much work waits.
    - type: metrics-api
      metadata:
        url: http://{{ $.Release.Name }}-api.{{ $.Release.Namespace }}.svc:8000/v1/backlog
        valueLocation: jobs
        targetValue: {{ .jobsPerWorker | quote }}
        activationTargetValue: "0"
        authMode: bearer
      authenticationRef:
        name: {{ $.Release.Name }}-backlog
{{- end }}
{{- end }}
