# HFR as a team's service. `docker/setup` writes the .env that this needs; see docs/deployment.md.
name: hfr

x-service: &service
  restart: unless-stopped
  init: true
  stop_grace_period: 20s  # long enough for a dispatch in flight to be answered and recorded
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: json-file
    options: {max-size: 10m, max-file: "3"}

x-image: &image
  <<: *service
  # The service `control` builds it, once for all.
  image: ${COMPOSE_PROJECT_NAME:-hfr}-app
  pull_policy: never

x-redis-url: &redis-url
  HFR_REDIS_URL: redis://:${HFR_REDIS_PASSWORD:?run docker/setup}@redis:6379/0

x-environment: &environment
  <<: *redis-url
  HFR_STATE_DIR: /state
  PATH_OPER: /exports
  GITHUB_URL: ${GITHUB_URL:-}
  GITHUB_ACCOUNT: ${GITHUB_ACCOUNT:-}
  GITHUB_REPO: ${GITHUB_REPO:-}
  GITHUB_PAT_FILE: /run/secrets/github_token
  CELERY_APP: hfr_celery  # so that `celery call` needs no -A
  TZ: ${TZ:-UTC}
  # Of all that is in .env, these are each for one service.
  HFR_REDIS_PASSWORD: ""
  HFR_API_TOKEN: ""
  HFR_FLOWER_PASSWORD: ""

x-role: &role
  <<: *image
  working_dir: /config
  env_file: .env  # for HFR_NOTIFY, HFR_SECRET_*, proxies, certificate authorities and whatever steps need
  environment: *environment
  secrets: [github_token]
  volumes:
    - &config ${HFR_CONFIG:-./site/config}:/config:ro
    - &exports ${HFR_EXPORTS:-exports}:/exports
    - &state state:/state
  depends_on:
    redis: {condition: service_healthy}
    lab: {condition: service_healthy, required: false}

x-volumes-with-ssh: &volumes-with-ssh
  - *config
  - *exports
  - *state
  - ${HFR_SSH:-./site/ssh}:/home/hfr/.ssh:ro

x-health: &health
  interval: ${HFR_HEALTH_INTERVAL:-30s}
  timeout: 15s
  retries: 3
  start_period: 2m

services:
  redis:
    <<: *service
    image: ${HFR_REDIS_IMAGE:-redis:7.2-alpine}
    user: redis
    environment:
      REDISCLI_AUTH: ${HFR_REDIS_PASSWORD:?run docker/setup}
    # The settings go in on standard input, so that the password is in no command line.
    command:
      - sh
      - -c
      - |
        case $$REDISCLI_AUTH in *[!A-Za-z0-9._~-]*)
          echo 'HFR_REDIS_PASSWORD goes into a URL: use only letters, digits and ._~-' >&2; exit 2
        esac
        exec redis-server - <<END
        bind 0.0.0.0
        port 6379
        requirepass $$REDISCLI_AUTH
        dir /data
        save ""
        appendonly yes
        appendfsync always
        END
    volumes: [redis:/data]
    healthcheck:
      test: [CMD-SHELL, redis-cli -p 6379 ping | grep -q PONG]
      interval: 2s
      timeout: 5s
      start_period: 2m

  beat:
    <<: *role
    command: [/opt/hfr/workers/start, beat]
    healthcheck: {<<: *health, test: [CMD, /opt/hfr/workers/check, beat]}

  control:
    <<: *role
    build:
      context: .
      dockerfile: docker/Dockerfile
      args: [HFR_PYTHON_IMAGE, HTTP_PROXY, HTTPS_PROXY, NO_PROXY, http_proxy, https_proxy, no_proxy]
    pull_policy: build
    command: [/opt/hfr/workers/start, control]
    volumes: *volumes-with-ssh
    healthcheck: {<<: *health, test: [CMD, /opt/hfr/workers/check, control]}

  export:
    <<: *role
    command: [/opt/hfr/workers/start, export]
    healthcheck: {<<: *health, test: [CMD, /opt/hfr/workers/check, export]}

  steps:
    <<: *role
    command: [/opt/hfr/workers/start, steps]
    volumes: *volumes-with-ssh
    healthcheck: {<<: *health, test: [CMD, /opt/hfr/workers/check, steps]}

  board:
    <<: *role
    command: [/opt/hfr/workers/start, board]
    environment:
      <<: *environment
      HFR_BOARD_HOST: 0.0.0.0
      HFR_BOARD_PORT: "8080"
      HFR_API_TOKEN: ${HFR_API_TOKEN:?run docker/setup}
    ports: ["127.0.0.1:${HFR_BOARD_PORT:-8080}:8080"]
    healthcheck: {<<: *health, test: [CMD, /opt/hfr/workers/check, board]}

  flower:
    <<: *image
    command: [/opt/hfr/workers/start, flower]
    environment:
      <<: *redis-url
      FLOWER_ADDRESS: 0.0.0.0
      FLOWER_PORT: "5555"
      HFR_FLOWER_PASSWORD: ${HFR_FLOWER_PASSWORD:?run docker/setup}
    ports: ["127.0.0.1:${FLOWER_PORT:-5555}:5555"]
    depends_on:
      redis: {condition: service_healthy}
    healthcheck: {<<: *health, test: [CMD, /opt/hfr/workers/check, flower]}

  lab:
    <<: *image
    profiles: [demo]
    hostname: lab
    command: [python, -m, hfr_celery.demo, /config, --address, lab, --port, "9000"]
    environment:
      GITHUB_PAT_FILE: /run/secrets/github_token
    secrets: [github_token]
    volumes: [demo-config:/config]  # never HFR_CONFIG, since it overwrites what it finds
    healthcheck:
      test: [CMD, test, -d, /config/topologies]  # written once everything listens
      interval: 2s
      start_period: 2m

volumes:
  redis:
  exports:
  state:
  demo-config:

secrets:
  github_token:
    file: ${HFR_TOKEN_FILE:-./site/github_token}
