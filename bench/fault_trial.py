"""Plants faults at random times and strengths, beside sound runs, and prints what was reported of each."""

import argparse
import random
import signal
import tempfile
from collections import Counter
from pathlib import Path

import bench_faults
import check_faults
import compare_faults
import link_faults
import mesh_faults
from fault_case import Case, Reported

CASES = [*bench_faults.CASES, *link_faults.CASES, *check_faults.CASES, *mesh_faults.CASES, *compare_faults.CASES]
SOUND_FAILURES_ALLOWED = 1 / 20


def is_mistake(case: Case, reported: Reported) -> bool:
    if reported.wrong:
        return True
    if case.broken:
        return reported.status == 0 or reported.outcome == "pass"
    return reported.status not in (0, 4)


def print_table(trials: list[tuple[Case, Reported]]) -> None:
    print(f"\n{'planted':<26}{'trials':>7}{'pass':>6}{'inconclusive':>14}{'fail':>6}{'mistakes':>10}  findings")
    for case in CASES:
        reports = [reported for each, reported in trials if each is case]
        if not reports:
            continue
        outcomes = Counter(reported.outcome for reported in reports)
        codes = Counter(code for reported in reports for code in reported.codes)
        print(
            f"{case.name:<26}{len(reports):>7}{outcomes['pass']:>6}{outcomes['inconclusive']:>14}{outcomes['fail']:>6}"
            f"{sum(is_mistake(case, reported) for reported in reports):>10}  "
            + ", ".join(f"{code} {count}" for code, count in codes.most_common())
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help="the start of the names of the cases to run")
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    options = parser.parse_args()
    chosen = [case for case in CASES if case.name.startswith(tuple(options.cases) or "")]
    if not chosen:
        parser.error("no such case; choose from " + ", ".join(case.name for case in CASES))

    # Under nohup the clients would ignore a planted hangup too. They do not inherit a handler.
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: None)

    print(f"seed {options.seed}")
    generator = random.Random(options.seed)
    trials = []
    for case in [each for each in chosen for _ in range(each.weight)] * options.rounds:
        with tempfile.TemporaryDirectory() as folder:
            reported = case.run(generator, Path(folder))
        trials.append((case, reported))
        remark = f"  MISTAKE {reported.wrong}" if is_mistake(case, reported) else ""
        print(
            f"{case.name:<26}{reported.planted:<55} {reported.outcome} {' '.join(reported.codes)}{remark}", flush=True
        )
    print_table(trials)

    broken = [is_mistake(case, reported) for case, reported in trials if case.broken]
    sound = [is_mistake(case, reported) for case, reported in trials if not case.broken]
    print(f"\n{sum(broken)} of {len(broken)} broken cases passed or were misreported; the target is none.")
    print(f"{sum(sound)} of {len(sound)} sound cases failed or were misreported; the target is at most 1 in 20.")
    return int(any(broken) or sum(sound) > SOUND_FAILURES_ALLOWED * len(sound))


if __name__ == "__main__":
    raise SystemExit(main())
