"""Secrets in variables, files and commands, and the tags that stand for them."""
import base64
import re

import pytest

from harness.changes import IN_APP
from harness.daemons import ADMIN_KEY, READ_KEY

SECRET, OTHER = "Zq81-mR4kT7", "9fXw2LpQ7vNc5RbY8dHs"
TAG = r"\*{4}\{[0-9a-f]{6}\}"
KEY = (
    "-----BEGIN PRIVATE KEY-----\n"
    + "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC" * 2
    + "\nq7Lw9Tail==\n-----END PRIVATE KEY-----\n"
)
FILE = f"host=db\r\nDB_PASSWORD={SECRET}\r\nurl: postgres://app:fileOnly77@db/shop\r\n{KEY}port=1\n"


@pytest.fixture
def app(engine, data):
    (data / ".env").write_bytes(FILE.encode())
    flags = f"-v{data}:/data", f"-eDB_PASSWORD={SECRET}", f"-eUPSTREAM={OTHER}", "-eDB_HOST=db"
    return engine.app(*flags, name="web", command=f"echo using {SECRET}; exec sleep 999")


def variables(client, app="web"):
    return dict(item.split("=", 1) for item in client.call("inspect_app", app=app)["env"])


def test_tags_compare_secrets_and_confirm_no_guess(engine, gateway, operator, app):
    engine.app(
        f"-eSAME_PASSWORD={SECRET}", "-eOTHER_PASSWORD=other", name="closed", labels={"operate": "false"}
    )
    reader = gateway.using(READ_KEY)
    web, closed = variables(reader), variables(reader, "closed")
    assert re.fullmatch(TAG, web["UPSTREAM"]) and web["DB_HOST"] == "db"
    assert web["DB_PASSWORD"] == closed["SAME_PASSWORD"] != closed["OTHER_PASSWORD"]
    assert variables(operator) == web
    assert variables(gateway)["DB_PASSWORD"] == variables(operator, "closed")["SAME_PASSWORD"] == "****"
    logs = reader.call("read_logs", app="web")
    assert (logs["logs"], logs["masked"]) == ("using ****\n", True)

    guesses = f"{SECRET} wrong-guess"
    gateway.call("write_file", app="web", path="/data/guess", content=guesses)
    assert gateway.call("read_file", app="web", path="/data/guess")["content"] == guesses
    refusal = gateway.refusal("write_file", app="web", path="/data/stolen", content=web["UPSTREAM"])
    assert refusal.status == 400 and "stands for no secret" in refusal.message


def test_file_is_masked_before_it_is_cut_or_searched(engine, gateway, app, data):
    reader = gateway.using(READ_KEY)
    (data / "large").write_bytes(b"filler\n" * 60000 + FILE.encode())
    engine.docker("cp", data / ".env", "web:/etc/in-image")

    def check(path, start=0):
        def read(**arguments):
            return reader.call("read_file", path=path, **{"offset": start, **arguments})

        whole, pieces, offset = read(), "", start
        assert whole["masked"] and not re.search("Zq81|fileOnly|MIIE|q7Lw", whole["content"])
        assert "host=db" in whole["content"] and "postgres://app:" in whole["content"]
        while offset < whole["size"]:
            piece = read(offset=offset, max_bytes=37)
            pieces, offset = pieces + piece["content"], piece["next_offset"]
        assert pieces == whole["content"]
        within = start + FILE.index("fileOnly") + 2
        assert re.fullmatch(TAG, read(offset=within, max_bytes=3)["content"])
        for offset in start, within:
            right, wrong = (
                read(contains=guess, offset=offset, max_bytes=1) for guess in ("Only77", "Only78")
            )
            assert right == wrong
        assert re.fullmatch(f"DB_PASSWORD={TAG}\r\n", read(contains="db_pass")["content"])
        assert reader.refusal("read_file", path=path, offset=start, encoding="base64").code == "forbidden"
        exact = gateway.call("read_file", path=path, offset=start, encoding="base64")["content"]
        assert base64.b64decode(exact).decode() == FILE

    check("/data/.env")
    check("/data/large", 420000)
    engine.docker("stop", app)
    check("/etc/in-image")


def test_what_was_read_can_be_written_back(gateway, operator, app, data):
    read = gateway.call("read_file", path="/data/.env")["content"]
    assert "change" not in gateway.call("write_file", path="/data/.env", content=read)
    [line] = re.findall(f"DB_PASSWORD={TAG}", read)
    change = gateway.call("edit_file", path="/data/.env", old_text=line, new_text=f"MY_{line}")["change"]
    assert (data / ".env").read_bytes().decode() == FILE.replace("DB_PASS", "MY_DB_PASS")
    assert f"+MY_{line}" in gateway.call("changes", change_id=change["id"])["diff"]
    assert gateway.refusal("write_file", path="/data/app.conf", content=read).status == 400

    copy = operator.output("cat /data/.env", **IN_APP)
    assert SECRET not in copy
    operator.call("write_file", path="/data/.env", content=copy.replace("MY_", ""))
    assert (data / ".env").read_bytes().decode() == FILE


def test_commands_are_masked_wherever_they_are_kept(gateway, app):
    for command in (
        "psql -c \"alter user app password 'New81-pw'\"",
        "PGPASSWORD=New81-pw psql",
        "psql postgres://app:New81-pw@db/shop",
    ):
        gateway.exec(f"touch /data/$RANDOM; {command}", reason="the password=New81-pw is new")
    kept = [
        (gateway.state / "audit.log").read_text(),
        str(gateway.using(ADMIN_KEY).ask("activity")),
        str(gateway.call("job", action="list")),
        str(gateway.call("changes")),
    ]
    assert all(text.count("psql") >= 3 and "New81" not in text for text in kept)


def test_large_file_is_masked_in_pieces_with_no_gap(engine, gateway, data):
    lines = [f"name{number}=x password=Zq81-{number}-hidden\n" for number in range(12000)]
    (data / "large.conf").write_text("".join(lines))
    engine.app("-v", f"{data}:/data")
    for search in {}, {"contains": "name"}:
        found = gateway.call("read_file", path="/data/large.conf", max_bytes=2**20, **search)
        assert re.sub(TAG, "MASK", found["content"]) == re.sub(r"Zq81\S*", "MASK", "".join(lines))
