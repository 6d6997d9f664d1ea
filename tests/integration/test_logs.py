"""Searching and following logs."""
import contextlib
import subprocess
import time

import pytest

from harness import until

TRACE = """ERROR the order failed
Traceback (most recent call last):
  File "shop.py", line 7, in order
    pay()
KeyError: 'card'
"""
PRINTER = ("sh", "-c", "mkfifo /in; exec 3<>/in; cat <&3")


def printer(engine, name="web", *flags):
    """An app, and a function that has it log a text."""
    app = engine.app("-e", "TOKEN=hunter2-secret", *flags, name=name, command=PRINTER)

    def log(text):
        command = "until [ -p /in ]; do sleep 0.01; done; cat >/in"
        engine.docker("exec", "-i", app, "sh", "-c", command, input=text)
        until(lambda: engine.docker("logs", "-n1", app).stdout == text.splitlines(True)[-1])

    return log


def in_shop(service):
    return [f"-lcom.docker.compose.{label}" for label in ("project=shop", f"service={service}")]


@contextlib.contextmanager
def following(gateway, path, *arguments):
    with open(path, "w") as output:
        process = gateway.spawn_cli("logs", "-f", *arguments, stdout=output, stderr=subprocess.STDOUT)
    try:
        yield lambda: path.read_text().splitlines()
        assert process.poll() is None
    finally:
        process.kill()
        process.wait()


def test_a_search_gives_whole_traces_and_their_context(engine, gateway):
    printer(engine)(f"a\nb\nc\n{TRACE}d\ne\nf\nkilled: OOM\nsent hunter2-secret\n")

    def search(*flags):
        return gateway.cli("logs", "web", *flags).stdout

    assert search("--contains", "traceback") == search("--grep", r"^Key\w+:") == TRACE
    assert search("--grep", "error|OOM") == TRACE + "killed: OOM\n"
    assert search("--grep", "error|OOM", "-C1") == f"c\n{TRACE}d\n--\nf\nkilled: OOM\nsent ****\n"
    assert search("--grep", "sent (h|x)") == "" and search("--grep", r"sent (\*|x)") == "sent ****\n"
    assert "`pattern`" in gateway.call("read_logs", contains="error|OOM")["note"]
    assert "--grep" in gateway.cli("logs", "web", "--contains", "error|OOM").stderr
    assert "missing closing parenthesis" in gateway.refusal("read_logs", pattern="(").message


@pytest.mark.parametrize("pattern", ["(a+)+b$", "(a|aa){1,40}ba", ".*.*.*.*.*ba"])
def test_a_pattern_that_never_ends_is_refused(engine, gateway, pattern):
    printer(engine)(("a" * 300 + " b \n") * 50)
    assert "takes too long" in gateway.refusal("read_logs", pattern=pattern).message


def test_a_range_of_time_is_found_far_from_the_end(engine, gateway):
    log = printer(engine, "web", *in_shop("web"))
    log("early\n"), log("wanted\n"), log("".join(f"late {number}\n" for number in range(5000)))
    since = gateway.call("read_logs", contains="wanted", timestamps=True)["logs"].split()[0]
    assert gateway.call("read_logs", since=since, until=since)["logs"] == "wanted\n"
    assert gateway.call("read_logs", since=since, contains="wanted")["lines"] == 1
    assert gateway.cli("logs", "web", "--until", since, "-n", 5).stdout == "early\nwanted\n"
    soon = time.strftime("%Y-%m-%d %H:%M", time.gmtime(time.time() + 120))
    for zone, lines in ("UTC0", 0), ("EAST-3", 5002):
        process = gateway.spawn_cli("logs", "web", "--since", soon, env={"TZ": zone}, stdout=subprocess.PIPE)
        assert len(process.communicate(timeout=60)[0].splitlines()) == lines and process.returncode == 0
    for named in ("web",), ("-p", "shop"):
        assert "--previous gives" in gateway.cli("logs", *named, "--since=1h", "-n1").stderr
        assert "--previous" not in gateway.cli("logs", *named, "--since", since, "-n1").stderr
    assert "earlier than since" in gateway.refusal("read_logs", since="1h", until="2h").message


def test_repeats_stand_where_they_began_and_traces_stay_whole(engine, gateway):
    web, db = printer(engine, "web", *in_shop("web")), printer(engine, "db", *in_shop("db"))
    other = TRACE.replace("KeyError", "TypeError")
    web("retry 1\n"), db("stopping\n"), web(f"retry 2\n{TRACE}{TRACE}{other}retry 3\n")
    lines = gateway.cli("logs", "-p", "shop").stdout.splitlines()
    first, last = lines[0].removeprefix("web | retry 1 [3 times] (").removesuffix(")").split(" to ")
    assert "2" < first < last and lines[1] == "db | stopping" and "failed [2 times]" in lines[2]
    assert [line.removeprefix("web | ") for line in lines[3:]] == (TRACE + other).splitlines()[1:]


def test_a_log_is_followed_through_a_restart_with_each_line_once(engine, gateway, tmp_path):
    web, db = printer(engine, "web", *in_shop("web")), printer(engine, "db", *in_shop("db"))
    web("old\nlast\n")
    burst = [f"line {number % 7}" for number in range(3000)]
    with contextlib.ExitStack() as stack:
        one, merged, errors = (
            stack.enter_context(following(gateway, tmp_path / str(number), *flags))
            for number, flags in enumerate([("web", "-n1"), ("-p", "shop"), ("web", "--grep", "error|last")])
        )
        until(lambda: one() == errors() == ["last"] and merged() == ["web | old", "web | last"])
        web("\n".join(burst) + "\n" + TRACE), db("up\n")
        until(lambda: merged()[-1] == "db | up")
        engine.docker("exec", "web", "rm", "/in")
        engine.docker("restart", "-t0", "web")
        web("ERROR again\n")
        until(lambda: all("again" in lines()[-1] for lines in (one, merged, errors)))
        trace = TRACE.splitlines()
        assert one() == ["last", *burst, *trace, "ERROR again"] and errors() == [
            "last",
            *trace,
            "ERROR again",
        ]
        assert merged()[2:-2] == [f"web | {line}" for line in burst + trace]
