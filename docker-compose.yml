# The fleet: `docker compose up --detach`. See docs/guides/compose.md.

x-unprivileged: &unprivileged
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  logging:
    driver: json-file
    options: { max-size: 20m, max-file: "5" }

# A name with no value is passed on from the shell or `.env`, if it is set there.
x-variables: &variables
  HEDGEROW_MODEL:
  HEDGEROW_LOG:
  HEDGEROW_OSV_URL:
  HEDGEROW_DATABASE_URL:
  HEDGEROW_DATABASE_URL_FILE:
  HEDGEROW_AMQP_URL:
  HEDGEROW_AMQP_URL_FILE:
  GITHUB_API_URL:
  GITHUB_TOKEN:
  GITHUB_TOKEN_FILE:
  GH_TOKEN:
  GH_PAT_FOR_ACTIONS:
  GITHUB_APP_ID:
  GITHUB_APP_KEY:
  GITHUB_APP_KEY_FILE:
  GITEA_URL:
  GITEA_TOKEN:
  GITEA_TOKEN_FILE:
  GITLAB_URL:
  GITLAB_TOKEN:
  GITLAB_TOKEN_FILE:
  ANTHROPIC_BASE_URL:
  ANTHROPIC_API_KEY:
  ANTHROPIC_API_KEY_FILE:
  OPENAI_BASE_URL:
  OPENAI_API_KEY:
  OPENAI_API_KEY_FILE:
  CLAUDE_CODE_OAUTH_TOKEN:
  CLAUDE_CODE_OAUTH_TOKEN_FILE:
  OTEL_EXPORTER_OTLP_ENDPOINT:
  OTEL_EXPORTER_OTLP_TRACES_ENDPOINT:
  OTEL_EXPORTER_OTLP_HEADERS:
  OTEL_EXPORTER_OTLP_TRACES_HEADERS:
  OTEL_EXPORTER_OTLP_PROTOCOL:
  OTEL_EXPORTER_OTLP_TRACES_PROTOCOL:
  OTEL_EXPORTER_OTLP_TIMEOUT:
  OTEL_EXPORTER_OTLP_TRACES_TIMEOUT:
  OTEL_EXPORTER_OTLP_COMPRESSION:
  OTEL_EXPORTER_OTLP_TRACES_COMPRESSION:
  OTEL_SERVICE_NAME:
  OTEL_RESOURCE_ATTRIBUTES:
  OTEL_TRACES_SAMPLER:
  OTEL_TRACES_SAMPLER_ARG:
  OTEL_TRACES_EXPORTER:
  OTEL_SDK_DISABLED:

# Mirrors, workspaces and build caches are in each container's own layer: none is shared.
x-hedgerow: &hedgerow
  <<: *unprivileged
  image: ${HEDGEROW_IMAGE:-hedgerow}
  pull_policy: never # `setup` builds it
  init: true
  security_opt: ["no-new-privileges:true", "seccomp=deploy/seccomp.json"]
  environment: *variables
  volumes:
    - secrets:/run/hedgerow:ro
    - ${HEDGEROW_CONFIG_DIR:-./deploy/config}:/etc/hedgerow:ro
  depends_on:
    postgres: { condition: service_healthy }
    rabbitmq: { condition: service_healthy }
  healthcheck:
    test: [CMD, hedgerow, health]
    interval: 20s
    retries: 2
    start_period: 1m

services:
  setup:
    <<: *unprivileged
    image: ${HEDGEROW_IMAGE:-hedgerow}
    pull_policy: never
    build:
      context: .
      args:
        PACKAGES: ${HEDGEROW_PACKAGES:-}
    entrypoint: [make-secrets]
    restart: "no"
    network_mode: none
    volumes:
      - secrets:/run/hedgerow

  postgres:
    <<: *unprivileged
    image: postgres:17
    user: postgres
    group_add: ["10001"]
    command: postgres -c max_connections=400
    shm_size: 256m
    stop_grace_period: 1m
    environment:
      POSTGRES_USER: hedgerow
      POSTGRES_PASSWORD_FILE: /run/hedgerow/postgres-password
    volumes:
      - secrets:/run/hedgerow:ro
      - postgres:/var/lib/postgresql/data
    depends_on:
      setup: { condition: service_completed_successfully }
    healthcheck:
      # Check over TCP, as the first start runs a temporary server on the Unix socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=hedgerow]
      interval: 10s
      start_period: 5m

  rabbitmq:
    <<: *unprivileged
    image: rabbitmq:4
    user: rabbitmq
    group_add: ["10001"]
    stop_grace_period: 1m
    environment:
      RABBITMQ_CONFIG_FILE: /run/hedgerow/rabbitmq.conf
      # RabbitMQ stores its data under the node name. Erlang's own ports stay on loopback.
      RABBITMQ_NODENAME: rabbit@localhost
      ERL_EPMD_ADDRESS: 127.0.0.1
    volumes:
      - secrets:/run/hedgerow:ro
      - rabbitmq:/var/lib/rabbitmq
    depends_on:
      setup: { condition: service_completed_successfully }
    healthcheck:
      # The port opens last. `rabbitmq-diagnostics` would start an Erlang VM each time.
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/5672"]
      interval: 10s
      start_period: 5m

  auditor:
    <<: *hedgerow
    command: worker auditor --log-format ${HEDGEROW_LOG_FORMAT:-json}
    environment:
      <<: *variables
      HEDGEROW_NOTIFY_URL:
      HEDGEROW_NOTIFY_URL_FILE:
      HEDGEROW_NOTIFY_FORMAT:

  gardener:
    <<: *hedgerow
    command: worker gardener --log-format ${HEDGEROW_LOG_FORMAT:-json} --concurrency ${HEDGEROW_CONCURRENCY:-2}

  reviewer:
    <<: *hedgerow
    command: worker reviewer --log-format ${HEDGEROW_LOG_FORMAT:-json} --concurrency ${HEDGEROW_CONCURRENCY:-2}

  cleanup:
    <<: *hedgerow
    command: worker cleanup --log-format ${HEDGEROW_LOG_FORMAT:-json}

  server:
    <<: *hedgerow
    command: serve --log-format ${HEDGEROW_LOG_FORMAT:-json} --listen 0.0.0.0:7878
    ports:
      - 127.0.0.1:${HEDGEROW_PORT:-7878}:7878
    environment:
      <<: *variables
      HEDGEROW_DASHBOARD_TOKEN:
      HEDGEROW_DASHBOARD_TOKEN_FILE:
      HEDGEROW_WEBHOOK_SECRET:
      HEDGEROW_WEBHOOK_SECRET_FILE:
    healthcheck:
      test: [CMD, curl, --fail, --silent, --show-error, --noproxy, "*", "http://127.0.0.1:7878/healthz"]
      interval: 20s
      retries: 2
      start_period: 1m

volumes:
  secrets:
  postgres:
  rabbitmq:
