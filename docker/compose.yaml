# The pipeline, the service, MLflow and PostgreSQL. docs/docker.md says how to start them.
name: citydesk

x-image: &image
  build:
    context: ..
    dockerfile: docker/Dockerfile
    args:
      USER_ID: ${CITYDESK_USER_ID:-1000}
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-project: &project
  <<: *image
  environment:
    MLFLOW_TRACKING_URI: http://mlflow:5000
    CITYDESK_STORE: postgresql://citydesk@postgres/citydesk
    PGPASSWORD: ${POSTGRES_PASSWORD:?set it in docker/.env}
    CITYDESK_TOKEN: ${CITYDESK_TOKEN:-}
    CITYDESK_PASSWORD: ${CITYDESK_PASSWORD:-}
    CITYDESK_LLM_KEY: ${CITYDESK_LLM_KEY:-}
  volumes:
    - type: bind
      source: ${CITYDESK_PROJECT:?set it in docker/.env to the project folder}
      target: /project
      bind:
        create_host_path: false

services:
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: citydesk
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in docker/.env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=citydesk]
      interval: 2s
      retries: 30
    restart: unless-stopped

  mlflow:
    <<: *image
    command:
      - mlflow
      - server
      - --host=0.0.0.0
      - --port=5000
      - --workers=1
      - --backend-store-uri=sqlite:////mlflow/mlflow.db
      - --artifacts-destination=/mlflow/artifacts
      - --allowed-hosts=mlflow:5000,localhost:5000,127.0.0.1:5000
    environment:
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    # MLflow has no authentication: whoever reaches it can change the champion.
    ports: ["127.0.0.1:5000:5000"]
    volumes: ["mlflow:/mlflow"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:5000/health')"]
      interval: 10s
      start_period: 60s
    restart: unless-stopped

  pipeline:
    <<: *project
    # 75: too few clicks so far. The service then begins with the starter.
    command: [sh, -c, "test -f dvc.yaml || citydesk init . && citydesk run --automatic || test $$? = 75"]
    depends_on:
      mlflow: {condition: service_healthy}
      postgres: {condition: service_healthy}

  service:
    <<: *project
    ports: ["127.0.0.1:8000:8000"]
    depends_on:
      pipeline: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 10s
      start_period: 120s
    restart: unless-stopped

volumes:
  postgres:
  mlflow:
