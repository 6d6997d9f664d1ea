# One app dies without a word, and the other never becomes healthy.
services:
  worker:
    image: busybox
    command: tail /dev/zero
    mem_limit: 16m
    memswap_limit: 16m
    labels:
      sandbox.enabled: "true"

  web:
    image: busybox
    command: httpd -f -p 8080 -h /tmp
    stop_signal: SIGKILL
    healthcheck:
      test: [CMD, wget, -qO-, "http://localhost:8080/healthz"]
      interval: 1s
      retries: 1
    labels:
      sandbox.enabled: "true"
