# From the repository's root:
#   docker build -f docker/Dockerfile --target cpu -t speechmill:cpu .
#   docker build -f docker/Dockerfile --target cuda -t speechmill:cuda .

FROM python:3.11-slim-bookworm AS build
RUN pip install --no-cache-dir uv && python -m venv --without-pip /opt/speechmill
ENV VIRTUAL_ENV=/opt/speechmill UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1
WORKDIR /source
COPY constraints.txt .

# torch is a layer of its own, so that a change of the source does not download it again.
FROM build AS build-cpu
RUN uv pip install --constraint constraints.txt --torch-backend cpu torch
COPY . .
RUN uv pip install --constraint constraints.txt '.[piper]'

# The usual torch wheel brings CUDA's libraries. The driver comes from the host.
FROM build AS build-cuda
RUN uv pip install --constraint constraints.txt torch
COPY . .
RUN uv pip install --constraint constraints.txt '.[piper]'

FROM python:3.11-slim-bookworm AS runtime
RUN apt-get update \
    && apt-get install -y --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home speechmill \
    && install -d -o speechmill /data /cache
ENV PATH=/opt/speechmill/bin:$PATH \
    SPEECHMILL_HOME=/data \
    HF_HOME=/cache/models \
    HF_HUB_DISABLE_TELEMETRY=1 \
    XDG_CACHE_HOME=/cache \
    NUMBA_CACHE_DIR=/cache/kernels
USER 10001
WORKDIR /data
EXPOSE 8000
ENTRYPOINT ["speechmill"]
CMD ["serve", "--host", "0.0.0.0"]

FROM runtime AS cuda
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
COPY --from=build-cuda /opt/speechmill /opt/speechmill

FROM runtime AS cpu
COPY --from=build-cpu /opt/speechmill /opt/speechmill
