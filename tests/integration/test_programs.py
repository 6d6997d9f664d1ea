"""The tests that are written in C: the simulation and the fuzzers' corpus."""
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
        ("drop-events-during-a-pass", "a sandbox runs beside no app"),
    ],
)
def test_simulation_finds_a_planted_bug(bug, finding):
    done = run(PROGRAMS / "simulate", 1, 3000, bug, env=environment(), check=False)
    assert done.returncode == 1 and finding in done.stdout, done.stdout + done.stderr


@pytest.mark.parametrize("target", sorted(path.stem for path in CORPUS.parent.glob("*.c")))
def test_fuzzer_replays_its_corpus(target):
    inputs = list((CORPUS / target).iterdir())
    assert run(PROGRAMS / "fuzz" / target, *inputs).stderr.count("Executed") == len(inputs) > 0
