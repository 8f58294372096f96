"""python new_failures.py BEFORE.xml AFTER.xml: fails if a test passed only in the first run."""

import sys
from xml.etree import ElementTree

# These reach for the private queue of AnyIO's own thread class, which a tpool's worker lacks.
# They are excused only if that is how they end.
EXCUSED = (
    "test_asyncio_worker_thread_loop_closed_during_result_report",
    "test_asyncio_worker_reused_after_cancelled_call",
)
EXCUSE = "'Thread' object has no attribute 'queue'"


def outcomes(path):
    """Return None for each test that passed, and the message of each that did not."""
    found = {}
    for case in ElementTree.parse(path).iter("testcase"):
        problems = [each for each in case if each.tag in ("error", "failure", "skipped")]
        key = case.get("classname"), case.get("name")
        found[key] = problems[0].get("message", "") if problems else found.get(key)
    return found


def main(before_path, after_path):
    before, after = outcomes(before_path), outcomes(after_path)
    passed = [key for key, problem in before.items() if problem is None]
    broken = {key: problem for key in passed if (problem := after.get(key, "not run")) is not None}
    excused = [key for key in broken if key[1].startswith(EXCUSED) and EXCUSE in broken[key]]
    print(
        f"{len(passed)} pass without install(); with it {len(broken)} fail, {len(excused)} excused"
    )
    new = [f"{'.'.join(key)}: {problem}" for key, problem in broken.items() if key not in excused]
    if new or not passed:
        sys.exit("\n".join(new) or "no test passed at all")


if __name__ == "__main__":
    main(*sys.argv[1:])
