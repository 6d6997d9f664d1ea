# The published port does not answer, though the app is up.
services:
  web:
    image: busybox
    command: httpd -f -p 127.0.0.1:8080 -h /etc
    stop_signal: SIGKILL
    ports: ["127.0.0.1:18080:8080"]
    labels:
      sandbox.enabled: "true"
