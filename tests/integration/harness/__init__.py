"""What the tests and the benchmark share: private Engines, the daemons, and waiting."""
import functools
import itertools
import os
import pathlib
import subprocess
import tempfile
import time

import pytest

ROOT = pathlib.Path(__file__).resolve().parents[3]
SANITIZED = ROOT / "build/sanitized/sidebox"
RELEASE = ROOT / "build/sidebox"

# Engine 20.10 has one test in `make test`, and all the rest in `make soak`.
on_both_engines = pytest.mark.parametrize(
    "engine", [pytest.param("old", marks=pytest.mark.soak), "new"], indirect=True
)


def soak_all_but(cases, *kept):
    """Parameters of a test, of which `make test` runs those that are kept, and `make soak` the rest."""
    assert all(case in cases for case in kept)
    return [pytest.param(case, marks=() if case in kept else pytest.mark.soak) for case in cases]


def until(condition, seconds=30, what=None, pause=0.02):
    """Polls until `condition` gives something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        code = getattr(condition, "__code__", None)
        where = what or (f"{code.co_filename}:{code.co_firstlineno}" if code else condition)
        assert time.monotonic() < deadline, f"waited {seconds} s for {where}"
        # A long wait polls less often, which leaves the cores to the other tests.
        time.sleep(max(pause, min((time.monotonic() - deadline + seconds) / 10, 0.2)))
    return result


def run(*command, check=True, timeout=120, **options):
    options.setdefault("text", not isinstance(options.get("input"), bytes))
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    done = subprocess.run(list(map(str, command)), capture_output=True, timeout=timeout, **options)
    assert not check or done.returncode == 0, f"{command}: {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


@functools.cache
def script(name, *arguments):
    return run(ROOT / "scripts" / name, *arguments, timeout=600).stdout.strip()


# So that no test uses the machine's own state folder.
STATES = tempfile.TemporaryDirectory(prefix="sidebox-states-")
state_numbers = itertools.count()


def environment(**variables):
    """The user's own settings must not reach what is tested."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith(("SIDEBOX_", "DOCKER_", "COMPOSE_", "MAKE", "MFLAGS"))
        and not name.upper().endswith("_PROXY")
    }
    merged = {
        **kept,
        "DOCKER_HOST": "unix:///nonexistent/docker.sock",
        "DOCKER_CONFIG": "/nonexistent",
        "SIDEBOX_STATE_DIR": f"{STATES.name}/{next(state_numbers)}",
        "ASAN_OPTIONS": "exitcode=99:handle_abort=1:quarantine_size_mb=8:malloc_context_size=6",
        "UBSAN_OPTIONS": "exitcode=99",
        **variables,
    }
    return {name: str(value) for name, value in merged.items() if value is not None}


def sidebox(*arguments, env=None, program=SANITIZED, check=True, **options):
    done = run(program, *arguments, env=environment(**(env or {})), check=check, **options)
    assert done.returncode != 99, done.stderr
    return done


def status_field(pid, name):
    lines = pathlib.Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(name + ":"))


def make_certificate(folder, name="localhost"):
    """A self-signed one for loopback, which is its own authority."""
    certificate, key = folder / f"{name}.pem", folder / f"{name}.key"
    run(
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "ec",
        "-pkeyopt",
        "ec_paramgen_curve:P-256",
        "-nodes",
        "-days",
        "2",
        "-subj",
        f"/CN={name}",
        "-addext",
        f"subjectAltName=DNS:{name},IP:127.0.0.1",
        "-keyout",
        key,
        "-out",
        certificate,
    )
    return certificate, key
