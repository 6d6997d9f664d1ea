"""A search page, whose index is loaded for the first visitor."""
import functools

import flask

app = flask.Flask("catalog")


@functools.cache
def shards():
    return [bytes([number]) * 2**20 for number in range(180)]


@app.get("/")
def index():
    return f"<h1>Catalog</h1><p>{len(shards())} shards"
