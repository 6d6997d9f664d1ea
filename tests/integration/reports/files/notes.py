"""A note keeper on Flask and PostgreSQL. As a program, it makes its tables."""
import contextlib
import logging
import os
import sys
import time

import flask
import psycopg2

logging.basicConfig(level=logging.INFO, format="[%(asctime)s] [%(levelname)s] [%(name)s] %(message)s")
log = logging.getLogger("notes")
setting = os.environ.get
app = flask.Flask("notes")


def query(statement, *values):
    connection = psycopg2.connect(
        host=setting("DB_HOST", "localhost"),
        port=setting("DB_PORT", "5432"),
        user=setting("DB_USER"),
        password=setting("DB_PASSWORD"),
        dbname=setting("DB_NAME"),
        connect_timeout=3,
    )
    with contextlib.closing(connection), connection, connection.cursor() as cursor:
        cursor.execute(statement, values)
        return cursor.fetchall() if cursor.description else None


@app.before_request
def guard():
    request = flask.request
    if request.path == "/healthz":
        return "ok"
    allowed, host = setting("ALLOWED_HOSTS", "*").split(","), request.host.partition(":")[0]
    if "*" not in allowed and host not in allowed:
        log.error("Invalid HTTP_HOST header: %r. You may need to add %r to ALLOWED_HOSTS.", host, host)
        return "<h1>Bad Request (400)</h1>", 400
    if setting("FORCE_HTTPS") == "true" and request.headers.get("X-Forwarded-Proto") != "https":
        return flask.redirect(f"https://{request.host}{request.path}", 301)
    if setting("REQUIRE_LOGIN") == "true" and request.path == "/" and "session" not in request.cookies:
        return flask.redirect("/login")


@app.get("/login")
def login():
    return f"<h1>Sign in</h1><p>{query('SELECT count(*) FROM notes')[0][0]} notes are waiting."


@app.get("/")
def index():
    return "<h1>Notes</h1>" + "".join(f"<p>{title}" for title, in query("SELECT title FROM notes"))


@app.post("/notes/<title>")
def add(title):
    try:
        query("INSERT INTO notes VALUES (%s)", title)
    except psycopg2.errors.UniqueViolation:
        log.warning("Conflict: a note named %r already exists", title)
        return "That title is taken", 409
    return "Saved", 201


def migrate():
    attempts = int(setting("DB_RETRIES", "20"))
    for attempt in range(1, attempts + 1):
        try:
            query("CREATE TABLE IF NOT EXISTS notes (title text PRIMARY KEY)")
            break
        except psycopg2.OperationalError as error:
            if attempt == attempts:
                raise
            log.warning("Database is not ready (%d/%d): %s", attempt, attempts, str(error).strip())
            time.sleep(1)
    query("INSERT INTO notes VALUES ('Welcome') ON CONFLICT DO NOTHING")
    log.info("Migrations are up to date")


if __name__ == "__main__":
    sys.exit(migrate())
