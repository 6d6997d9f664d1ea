# A web app with a sandbox, a second service without one, and a volume.
services:
  web:
    image: ${BUSYBOX:-busybox}
    command: sh -c 'echo "hello from web" >/srv/index.html; exec httpd -f -p 8080 -h /srv'
    stop_signal: SIGKILL # BusyBox's httpd ignores TERM
    labels:
      sandbox.enabled: "true"
    volumes:
      - site:/srv

  api:
    image: ${BUSYBOX:-busybox}
    command: sh -c 'echo "hello from api" >/tmp/index.html; exec httpd -f -p 9000 -h /tmp'
    stop_signal: SIGKILL

volumes:
  site:
