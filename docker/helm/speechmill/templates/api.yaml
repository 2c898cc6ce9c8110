apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-api
  labels: {{- include "speechmill.selector" . | nindent 4 }}
spec:
  replicas: {{ .Values.api.replicas }}
  selector:
    matchLabels: {{- include "speechmill.selector" . | nindent 6 }}
      app.kubernetes.io/component: api
  template:
    metadata:
      labels: {{- include "speechmill.selector" . | nindent 8 }}
        app.kubernetes.io/component: api
    spec: {{- include "speechmill.pod" . | nindent 6 }}
      terminationGracePeriodSeconds: 30
      containers:
        - name: api
          image: {{ include "speechmill.image" . }}:{{ .Values.api.tag }}
          args: [serve, --no-worker, --host, 0.0.0.0]
          {{- include "speechmill.container" . | nindent 10 }}
          resources: {{ toJson .Values.api.resources }}
          ports:
            - {name: http, containerPort: 8000}
          startupProbe:  # which gives a migration half an hour
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 360
          # Not /readyz: an outage befalls all replicas, and callers should then be told its cause.
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            preStop:  # until the Service has stopped sending to it
              exec: {command: [sleep, "5"]}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-api
  labels: {{- include "speechmill.selector" . | nindent 4 }}
spec:
  selector: {{- include "speechmill.selector" . | nindent 4 }}
    app.kubernetes.io/component: api
  ports:
    - {name: http, port: 8000, targetPort: http}
