# One image for the pipeline, the service and MLflow. Build it from the repository's root:
#   docker build -f docker/Dockerfile -t citydesk .
FROM python:3.14-slim

# DVC needs git. Debian removes superseded versions, so a pinned one would stop building.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends git \
    && rm -rf /var/lib/apt/lists/*

# PyTorch comes first and from its CPU index: the default build brings gigabytes of CUDA.
# Its dependencies come from PyPI, with ours: that index may lack their pinned versions.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
WORKDIR /build
COPY constraints.txt ./
# hadolint ignore=DL3013
RUN pip install --no-cache-dir --no-deps -c constraints.txt --index-url "$TORCH_INDEX" torch
COPY pyproject.toml README.md ./
COPY src src
# hadolint ignore=DL3013
RUN pip install --no-cache-dir -c constraints.txt ".[postgres]"

# Give it the id of the user who owns the project folder.
ARG USER_ID=1000
RUN test "$USER_ID" -ne 0 \
    && useradd --no-log-init --create-home --uid "$USER_ID" citydesk \
    && install -d -o citydesk /project /mlflow
USER $USER_ID
WORKDIR /project

# The library's own folder is not writable, so compiled code is kept in the home folder.
ENV NUMBA_CACHE_DIR=/home/citydesk/.cache/numba \
    MLFLOW_DISABLE_TELEMETRY=true \
    MLFLOW_MODEL_CATALOG_URI="" \
    PYTHONUNBUFFERED=1

EXPOSE 8000
CMD ["citydesk", "serve", "--host", "0.0.0.0"]
