# docker compose up -d --build
# docker compose exec gateway sidebox key create agent --scope operate
#
# Settings come from the environment, or from a file .env beside this one: see docs/settings.md.
# For a rootless Engine, set DOCKER_SOCKET=$XDG_RUNTIME_DIR/docker.sock.
name: sidebox

# A name with no value is passed on if it is set.
x-settings: &settings
  DOCKER_HOST: unix:///var/run/docker.sock
  SIDEBOX_IMAGE:
  SIDEBOX_MEMORY:
  SIDEBOX_CPUS:
  SIDEBOX_PIDS:
  SIDEBOX_TOOLBOX_BASE:
  SIDEBOX_VM_BASE:
  SIDEBOX_BUILD_NETWORK:
  SIDEBOX_ALLOW:
  SIDEBOX_KVM_GROUP:
  SIDEBOX_INCLUDE:
  SIDEBOX_DEBUGGER:
  SIDEBOX_VOLUME_SHARING:
  SIDEBOX_LOG_FORMAT:
  SIDEBOX_LOG_LEVEL:
  SIDEBOX_ENGINE_PATIENCE:
  SIDEBOX_RESYNC:
  SIDEBOX_WORKERS:
  HTTP_PROXY:
  HTTPS_PROXY:
  NO_PROXY:

x-daemon: &daemon
  image: sidebox:latest
  pull_policy: never
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  # To read a mounted config.json, which `docker login` leaves to its own user.
  cap_add: [DAC_READ_SEARCH]
  # Without these two, SELinux and userns-remap keep a container from the socket.
  security_opt: ["label=disable"]
  userns_mode: host

services:
  controller:
    <<: *daemon
    build:
      context: .
      args:
        BASE: ${BASE:-debian:bookworm-slim}
    command: [controller]
    environment: *settings
    volumes:
      - ${DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock

  gateway:
    <<: *daemon
    command: [gateway]
    environment:
      <<: *settings
      SIDEBOX_AUDIT_KEEP:
      SIDEBOX_AUDIT_SHARE:
      SIDEBOX_KEEP:
      SIDEBOX_KEEP_SIZE:
      SIDEBOX_SNAPSHOT_SIZE:
      SIDEBOX_COMPOSE_IMAGE:
      SIDEBOX_COMPOSE_BASE:
      SIDEBOX_UNDO:
      SIDEBOX_APPROVAL_EXPIRY:
      SIDEBOX_NOTIFY_URL:
      SIDEBOX_NOTIFY_ON:
      SIDEBOX_NOTIFY_FORMAT:
      SIDEBOX_CONSOLE:
      SIDEBOX_ALLOWED_ORIGINS:
      SIDEBOX_ALLOWED_HOSTS:
      SIDEBOX_PEERS:
      SIDEBOX_NODE:
      SIDEBOX_RESCUE_IDLE:
      SIDEBOX_DEBUGGER_IDLE:
    ports:
      - 127.0.0.1:7420:7420
    volumes:
      - ${DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock
      - state:/var/lib/sidebox

volumes:
  state:
