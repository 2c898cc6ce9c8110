apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-worker
  labels: {{- include "speechmill.selector" . | nindent 4 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.worker.replicas }}
  {{- end }}
  strategy:  # a new worker may need the GPU that an old one has
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  selector:
    matchLabels: {{- include "speechmill.selector" . | nindent 6 }}
      app.kubernetes.io/component: worker
  template:
    metadata:
      labels: {{- include "speechmill.selector" . | nindent 8 }}
        app.kubernetes.io/component: worker
    spec: {{- include "speechmill.pod" . | nindent 6 }}
      terminationGracePeriodSeconds: {{ .Values.worker.terminationGracePeriodSeconds }}
      nodeSelector: {{ toJson .Values.worker.nodeSelector }}
      tolerations: {{ toJson .Values.worker.tolerations }}
      containers:
        - name: worker
          image: {{ include "speechmill.image" . }}:{{ .Values.worker.tag }}
          args: [worker, --device, {{ .Values.worker.device | quote }}]
          {{- include "speechmill.container" . | nindent 10 }}
          resources: {{ toJson .Values.worker.resources }}
          volumeMounts:
            - {name: cache, mountPath: /cache}
          # A running worker touches its lock file every second.
          startupProbe:
            exec: &alive
              command: [sh, -c, 'find "$SPEECHMILL_HOME/workers" -name "*.worker" -mmin -2 | grep -q .']
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: {{ div .Values.worker.startupSeconds 10 }}
          livenessProbe:
            exec: *alive
            periodSeconds: 30
            timeoutSeconds: 5
      volumes:
        - name: cache
          {{- with .Values.worker.cacheClaim }}
          persistentVolumeClaim: {claimName: {{ . }}}
          {{- else }}
          emptyDir: {}
          {{- end }}
