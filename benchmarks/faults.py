"""Kills a live network's processes and cuts its connections: python -m benchmarks.faults [SEED]."""

import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.support.faults import survive


def main(seed: int) -> None:
    for model, private, runs in (("auto", False, 3), ("linear", True, 5), ("linear", False, 6)):
        with tempfile.TemporaryDirectory() as folder:
            struck = survive(Path(folder), seed, runs, 6, private, model)
        kinds, phases = Counter[str](), Counter[str]()
        for (kind, phase), count in sorted(struck.items()):
            kinds[kind] += count
            phases[phase] += count
        print(f"{model}, {'with' if private else 'without'} epsilon: {runs} runs came to no harm.")
        print(f"  Faults: {dict(kinds)}\n  Phases: {dict(sorted(phases.items()))}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 0)
