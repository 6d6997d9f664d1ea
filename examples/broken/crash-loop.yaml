# The app, which does not run as root, restarts for ever.
services:
  web:
    image: busybox
    user: "1234:4321"
    command:
      - sh
      - -c
      - |
        . /config/app.conf
        case $$port in *[!0-9]*) echo "/config/app.conf: port '$$port' is not a number"; exit 78; esac
        date >>/config/app.conf.read && exec httpd -f -p $$port -h /config
    restart: always
    stop_signal: SIGKILL
    depends_on:
      setup: { condition: service_completed_successfully }
    labels:
      sandbox.enabled: "true"
    volumes: ["config:/config"]

  setup:
    image: busybox
    command: sh -c 'cd /config; echo port=80a0 >app.conf; chmod 600 app.conf; chown -R 1234:4321 .'
    volumes: ["config:/config"]

volumes:
  config:
