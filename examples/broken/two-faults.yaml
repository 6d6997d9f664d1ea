# The site listens on the wrong address, and its API has stopped. `make demo` fixes both.
services:
  web:
    image: busybox
    command:
      - sh
      - -c
      - |
        [ -e /srv/listen ] || echo 127.0.0.1:8080 >/srv/listen
        echo "hello from web" >/srv/index.html
        exec httpd -f -p $$(cat /srv/listen) -h /srv
    stop_signal: SIGKILL # BusyBox's httpd ignores TERM
    environment:
      API_URL: http://api:9000
    ports:
      - 127.0.0.1::8080
    labels:
      sandbox.enabled: "true"
    volumes:
      - site:/srv

  api:
    image: busybox
    command:
      - sh
      - -c
      - |
        [ -e /tmp/index.html ] || { echo "hello from api" >/tmp/index.html; echo "fatal: lost its lock"; exit 1; }
        exec httpd -f -p 9000 -h /tmp
    stop_signal: SIGKILL
    labels:
      sandbox.enabled: "true"

volumes:
  site:
