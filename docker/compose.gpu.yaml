# Gives the worker the first GPU: docker compose -f compose.yaml -f compose.gpu.yaml up
x-model: &model
  SPEECHMILL_MODEL: ${SPEECHMILL_MODEL:-openai/whisper-large-v3-turbo}

services:
  api:
    environment: *model

  worker:
    image: speechmill:cuda
    build: {target: cuda}
    command: [worker, --device, cuda]
    environment: *model
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, device_ids: ["0"], capabilities: [gpu]}]
