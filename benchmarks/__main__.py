"""Runs the speed benchmarks, and prints the figures for docs/performance.md."""

import argparse
from importlib import import_module
from pathlib import Path

from benchmarks.measure import churn_tables

PARTS = [
    "inference",
    "whole_command",
    "live_training",
    "masked_round",
    "scale",
    "unattended",
    "page",
    "commands",
    "years",
]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "--only", nargs="+", choices=PARTS, default=PARTS, metavar="PART", help=", ".join(PARTS)
    )
    parser.add_argument(
        "--data",
        type=Path,
        help="for whole_command and live_training, a folder of the files in docs/performance.md",
    )
    parser.add_argument(
        "--slow-peers", action="store_true", help="also run PyMC's own sampler and smallml"
    )
    options = parser.parse_args()
    for part in options.only:
        run = import_module(f"benchmarks.{part}").main
        if part in ("whole_command", "live_training"):
            run(churn_tables(options.data))
        elif part == "inference":
            run(options.slow_peers)
        else:
            run()


main()
