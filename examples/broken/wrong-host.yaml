# The app cannot reach its database.
services:
  web:
    image: busybox
    command: sh -c 'while :; do echo "cannot connect to $$DATABASE_URL"; sleep 5; done'
    stop_signal: SIGKILL
    environment:
      DATABASE_URL: postgres://shop:c0rrect-horse@databse:5432/orders
    labels:
      sandbox.enabled: "true"

  database:
    image: busybox
    command: httpd -f -p 5432
    stop_signal: SIGKILL
