"""graftmt beside its peers on a CPU: python benchmarks/cpu --data DIR [SUITE...]

The peers are installed into an environment of their own. docs/performance.md gives the method,
and docs/results.md says what DIR holds. Nothing else should run meanwhile.
"""

import argparse
from pathlib import Path

import adding
import files
import large
import overheads
import training
import translation
from harness import Bench

SUITES = {
    "throughput": training.throughput,
    "quality": training.time_to_quality,
    "translation": translation.speed,
    "parity": translation.parity,
    "recipe": adding.against_recipe,
    "distill": adding.distillation_cost,
    "start-up": overheads.start_up,
    "scale": overheads.scale,
    "reading": files.reading,
    "placeholders": files.placeholders,
    "serving": files.serving,
    "nllb": large.nllb,
    "cascade-memory": large.cascade_memory,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)}")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--work", type=Path, default=Path("build/bench"), help="delete to rerun")
    parser.add_argument("--peers", type=Path, default=Path("build/peers"))
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"There is no suite {min(unknown)}. Use {', '.join(SUITES)}.")
    arguments.work.mkdir(parents=True, exist_ok=True)
    folders = (path.resolve() for path in (arguments.data, arguments.work, arguments.peers))
    bench = Bench(*folders, arguments.rounds)
    for name in arguments.suites or SUITES:
        SUITES[name](bench)


if __name__ == "__main__":
    main()
