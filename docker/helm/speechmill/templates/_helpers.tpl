{{- define "speechmill.selector" -}}
app.kubernetes.io/name: speechmill
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{- define "speechmill.image" -}}
{{ required "set image.repository" .Values.image.repository }}
{{- end }}

{{- define "speechmill.pod" -}}
automountServiceAccountToken: false
# Or a Service named speechmill would set variables that look like settings.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  fsGroup: 10001
  seccompProfile: {type: RuntimeDefault}
{{- with .Values.serviceAccountName }}
serviceAccountName: {{ . }}
{{- end }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- end }}

{{- define "speechmill.container" -}}
{{- $_ := required "set env.SPEECHMILL_STORAGE_URL" .Values.env.SPEECHMILL_STORAGE_URL -}}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
envFrom:
  - secretRef: {name: {{ .Values.existingSecret }}}
env:
  {{- range $name, $value := .Values.env }}
  - {name: {{ $name }}, value: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }}}
  {{- end }}
{{- end }}
