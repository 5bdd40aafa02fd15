"""Kills a live network's processes and cuts its connections: python -m benchmarks.faults [SEED]."""

import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.support.faults import survive


def main(seed: int) -> None:
    cases = (("auto", "auto", 3), ("linear", 3.0, 5), ("auto", None, 3), ("linear", None, 6))
    for model, epsilon, runs in cases:
        with tempfile.TemporaryDirectory() as folder:
            struck = survive(Path(folder), seed, runs, 6, epsilon, model)
        kinds, phases = Counter[str](), Counter[str]()
        for (kind, phase), count in sorted(struck.items()):
            kinds[kind] += count
            phases[phase] += count
        print(f"{model}, epsilon {epsilon}: {runs} runs came to no harm.")
        print(f"  Faults: {dict(kinds)}\n  Phases: {dict(sorted(phases.items()))}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 0)
