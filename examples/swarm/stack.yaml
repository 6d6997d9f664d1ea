# sidebox on every node of a Swarm. docs/hosts.md has the steps.
version: "3.8"

x-daemon: &daemon
  image: ${IMAGE:-sidebox:latest}
  read_only: true
  cap_drop: [ALL]

x-settings: &settings
  SIDEBOX_IMAGE: ${SIDEBOX_IMAGE:-}
  SIDEBOX_TOOLBOX_BASE: ${SIDEBOX_TOOLBOX_BASE:-}
  SIDEBOX_ALLOW: ${SIDEBOX_ALLOW:-}

services:
  controller:
    <<: *daemon
    command: [controller]
    environment: *settings
    volumes:
      - /var/run/docker.sock:/var/run/docker.sock
    deploy:
      mode: global
      endpoint_mode: dnsrr

  gateway:
    <<: *daemon
    command: [gateway]
    environment:
      <<: *settings
      SIDEBOX_KEYS_FILE: /run/secrets/keys
      SIDEBOX_PEERS: dns://tasks.gateway:7420
    secrets: [keys]
    networks: [gateways]
    # Swarm publishes on every address of a node. Keep this port behind a firewall, or add TLS.
    ports:
      - { target: 7420, published: 7420, mode: host }
    volumes:
      - /var/run/docker.sock:/var/run/docker.sock
      - audit:/var/lib/sidebox
    deploy:
      mode: global
      endpoint_mode: dnsrr

networks:
  gateways:
    driver: overlay

secrets:
  keys:
    external: true
    name: ${KEYS_SECRET:-sidebox-keys}

volumes:
  audit:
