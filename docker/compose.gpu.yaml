# Gives the worker the first GPU: docker compose -f compose.yaml -f compose.gpu.yaml up
services:
  worker:
    image: speechmill:cuda
    build: {target: cuda}
    command: [worker, --device, cuda]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, device_ids: ["0"], capabilities: [gpu]}]
