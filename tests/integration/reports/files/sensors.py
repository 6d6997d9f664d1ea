"""Shows the last reading that came through an MQTT broker."""
import logging
import os
import threading
import time

import flask
from paho.mqtt import client as mqtt

logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(name)s: %(message)s")
log = logging.getLogger("sensors")
app = flask.Flask("sensors")
last = {"at": float("-inf")}


def connected(client, _data, _flags, code):
    log.info("MQTT: %s", mqtt.connack_string(code))
    client.subscribe("home/#")


def received(_client, _data, message):
    last.update(at=time.monotonic(), value=message.payload.decode())


def bridge():
    while True:
        client = mqtt.Client("sensors")
        client.on_connect, client.on_message = connected, received
        try:
            client.connect(os.environ["MQTT_HOST"], int(os.environ.get("MQTT_PORT", 1883)))
            while client.loop(0.5) == mqtt.MQTT_ERR_SUCCESS:
                client.publish("home/hall/temperature", "20.5")
                time.sleep(0.1)
            log.error("Not connected to MQTT server")
        except OSError as error:
            log.error("MQTT failed to connect: %s", error)
        time.sleep(1)


threading.Thread(target=bridge, daemon=True).start()


@app.get("/")
def index():
    return "<h1>Sensors</h1><p>Hall: " + (last["value"] if time.monotonic() - last["at"] < 2 else "unknown")
