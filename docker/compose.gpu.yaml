# Gives the worker the first GPU: docker compose -f compose.yaml -f compose.gpu.yaml up
x-models: &models
  SPEECHMILL_MODELS: ${SPEECHMILL_MODELS:-auto,openai/whisper-large-v3-turbo}

services:
  api:
    environment: *models

  worker:
    image: speechmill:cuda
    build: {context: .., dockerfile: docker/Dockerfile, target: cuda}
    command: [worker, --device, cuda]
    environment: *models
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, device_ids: ["0"], capabilities: [gpu]}]
