"""Prints each test file's time, and `N passed, N failed`, from the results that tests/run has left."""
import collections
import pathlib
import sys
from xml.etree import ElementTree

folder = pathlib.Path(sys.argv[1])
counts, seconds = {}, collections.Counter()
for report in folder.glob("*.xml"):
    outcomes = [
        any(part.tag in ("failure", "error", "skipped") for part in case)
        for case in ElementTree.parse(report).iter("testcase")
    ]
    for case in ElementTree.parse(report).iter("testcase"):
        seconds[case.get("classname").rpartition(".")[2]] += float(case.get("time"))
    counts[report.stem] = outcomes.count(False), outcomes.count(True)
if (folder / "unit.log").exists():
    log = (folder / "unit.log").read_text(errors="replace")
    passed = log.count("[       OK ]")
    counts["unit"] = passed, log.count("[ RUN      ]") - passed
# A stage can fail with no failed test: the linters, a build, or a leak at exit.
broken = [marker for marker in folder.glob("*.failed") if not counts.get(marker.stem, (0, 0))[1]]
print("Seconds by file:", ", ".join(f"{name} {took:.0f}" for name, took in seconds.most_common()))
print(
    f"{sum(passed for passed, _ in counts.values())} passed, "
    f"{sum(failed for _, failed in counts.values()) + len(broken)} failed"
)
