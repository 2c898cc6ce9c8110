# The whole service on one machine. docs/deployment.md says what goes in .env.
name: speechmill

x-speechmill: &speechmill
  image: speechmill:cpu
  pull_policy: never
  restart: unless-stopped
  init: true
  stop_grace_period: 30s
  env_file: [{path: .env, required: false}]
  environment:
    SPEECHMILL_DATABASE_URL: postgresql://speechmill:${POSTGRES_PASSWORD:?set it in docker/.env}@postgres/speechmill
    SPEECHMILL_BROKER_URL: redis://:${REDIS_PASSWORD:?set it in docker/.env}@redis/0
    SPEECHMILL_STORAGE_URL: s3://speechmill
    SPEECHMILL_ALLOWED_ROOTS: ${SPEECHMILL_ALLOWED_ROOTS:-s3://recordings,s3://transcripts}
    SPEECHMILL_API_KEYS: ${SPEECHMILL_API_KEYS:?set it in docker/.env}
    SPEECHMILL_MODEL: ${SPEECHMILL_MODEL:-auto}
    AWS_ENDPOINT_URL: http://s3:8333
    AWS_ACCESS_KEY_ID: speechmill
    AWS_SECRET_ACCESS_KEY: ${S3_PASSWORD:?set it in docker/.env}
    AWS_DEFAULT_REGION: us-east-1
    AWS_EC2_METADATA_DISABLED: "true"
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_started}
    buckets: {condition: service_completed_successfully}

services:
  api:
    <<: *speechmill
    # Only here: services that build one tag at once get in each other's way.
    build: {context: .., dockerfile: docker/Dockerfile, target: cpu}
    command: [serve, --no-worker, --host, 0.0.0.0]
    ports: ["${LISTEN:-127.0.0.1}:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:8000/readyz').raise_for_status()"]

  worker:
    <<: *speechmill
    command: [worker]
    volumes: [cache:/cache]

  buckets:
    <<: *speechmill
    restart: on-failure
    entrypoint: [python, /buckets.py, speechmill, recordings, transcripts]
    command: []
    volumes: [./buckets.py:/buckets.py:ro]
    depends_on: [s3]

  postgres:
    image: postgres:15
    restart: unless-stopped
    command: [-c, max_connections=500]
    environment:
      POSTGRES_USER: speechmill
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    ports: ["${LISTEN:-127.0.0.1}:5432:5432"]
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, speechmill]
      interval: 2s
      retries: 60

  # It holds nothing that must last.
  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD}"]
    ports: ["${LISTEN:-127.0.0.1}:6379:6379"]

  # Only its S3 port asks for a key, so its other parts listen inside the container alone.
  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    command:
      - server
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -master.telemetry=false
      - -master.volumePreallocate=false
      # Each bucket takes seven volumes, and by default there is one for each free GiB.
      - -master.volumeSizeLimitMB=1024
      - -volume.max=10000
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port.iceberg=0
    environment:
      AWS_ACCESS_KEY_ID: speechmill
      AWS_SECRET_ACCESS_KEY: ${S3_PASSWORD}
    ports: ["${LISTEN:-127.0.0.1}:8333:8333"]
    volumes: [s3:/data]

volumes:
  cache:
  postgres:
  s3:
