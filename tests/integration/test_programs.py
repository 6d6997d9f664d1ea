"""The tests that are written in C: the simulation, the property of undo, and the fuzzers' corpus."""
import json

import pytest

from harness import ROOT, environment, run

PROGRAMS = ROOT / "build/sanitized/tests"
CORPUS = ROOT / "tests/fuzz/corpus"


def test_simulation():
    assert run(PROGRAMS / "simulate", 1, 400, env=environment()).stdout == "400 schedules converged\n"


@pytest.mark.soak
def test_long_simulation():
    done = run(ROOT / "build/tests/simulate", 1, 100000, env=environment(), timeout=3600)
    assert done.stdout == "100000 schedules converged\n"


@pytest.mark.parametrize(
    "bug, finding",
    [
        ("trust-timestamps", "dead namespace"),
        ("kill-the-app", "wrote to an app"),
        ("ignore-a-pause", "a debugger stays paused"),
        pytest.param("drop-events-during-a-pass", "a sandbox runs beside no app", marks=pytest.mark.soak),
    ],
)
def test_simulation_finds_a_planted_bug(bug, finding):
    # A bug can break several rules, and a run ends at the first seed that breaks any.
    seed, found = 0, ""
    while finding not in found:
        done = run(PROGRAMS / "simulate", seed + 1, 3000 - seed, bug, env=environment(), check=False)
        assert done.returncode == 1, done.stdout + done.stderr
        seed, found = int(done.stdout.split()[1].rstrip(":")), done.stdout


@pytest.mark.parametrize("seeds", [400, pytest.param(200000, marks=pytest.mark.soak)])
def test_undo_gives_a_random_tree_back_on_disks_that_fill(tmp_path, seeds):
    counts = json.loads(run(PROGRAMS / "undo", tmp_path, 1, seeds, env=environment(), timeout=3600).stdout)
    assert counts["undone"] > seeds / 2 and all(counts.values()), counts


@pytest.mark.parametrize("target", sorted(path.stem for path in CORPUS.parent.glob("*.c")))
def test_fuzzer_replays_its_corpus(target):
    inputs = list((CORPUS / target).iterdir())
    assert run(PROGRAMS / "fuzz" / target, *inputs).stderr.count("Executed") == len(inputs) > 0
