"""An inventory on Flask and SQLite."""
import contextlib
import sqlite3

import flask

app = flask.Flask("pantry")


def query(statement):
    with contextlib.closing(sqlite3.connect("/data/pantry.db")) as connection, connection:
        return connection.execute(statement).fetchall()


query("CREATE TABLE IF NOT EXISTS sessions (opened TEXT)")


@app.get("/")
def index():
    query("INSERT INTO sessions VALUES (datetime())")
    return "<h1>Pantry</h1>"
