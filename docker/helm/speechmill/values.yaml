# PostgreSQL, Redis and S3 are yours to provide. docs/kubernetes.md says how to install this.

image:
  repository: ""  # where you have pushed the two targets of docker/Dockerfile
  pullPolicy: IfNotPresent
  pullSecrets: []

# A Secret whose entries become the environment of every pod: SPEECHMILL_DATABASE_URL,
# SPEECHMILL_BROKER_URL, SPEECHMILL_API_KEYS, and the AWS_* credentials unless a role gives them.
existingSecret: speechmill

# More of the environment, for the API and the workers alike.
env:
  SPEECHMILL_STORAGE_URL: ""
  SPEECHMILL_ALLOWED_ROOTS: ""

serviceAccountName: ""  # for a role that gives access to S3

api:
  tag: cpu
  replicas: 2
  resources:
    requests: {cpu: 500m, memory: 512Mi}
    limits: {memory: 2Gi}

worker:
  tag: cuda
  device: cuda
  replicas: 1  # without autoscaling
  # A worker hands its jobs back within 20 s of SIGTERM.
  terminationGracePeriodSeconds: 60
  # For downloading and loading its models.
  startupSeconds: 1800
  resources:
    requests: {cpu: "4", memory: 12Gi}
    limits: {memory: 16Gi, nvidia.com/gpu: 1}
  nodeSelector: {}
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
  # Holds the models. Name a claim that all workers can mount, and a new one need not download them.
  cacheClaim: ""

autoscaling:
  enabled: true  # needs KEDA 2
  minReplicas: 0
  maxReplicas: 4
  jobsPerWorker: 200
  cooldownSeconds: 300
  # An entry of a Secret that holds one key with the role read or admin.
  keySecret: {name: speechmill, key: SCALER_KEY}
