"""How time and memory grow with businesses, rows and features."""

import tempfile
from pathlib import Path

from benchmarks.measure import run_smallpool, show, synthetic

CASES = {
    "100 businesses x 100 rows": {"businesses": 100},
    "1,000 businesses x 100 rows": {"businesses": 1000},
    "15 x 500 rows": {"rows": 500},
    "15 x 5,000 rows": {"rows": 5000},
    "15 x 500 rows, 300 features": {"rows": 500, "numbers": 120, "categories": 60},
    "15 x 5,000 rows, 300 features": {"rows": 5000, "numbers": 120, "categories": 60},
}


def main() -> None:
    lines = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for case, shape in CASES.items():
            table = synthetic(**shape)
            table.to_csv(folder / "data.csv", index=False)
            table.sample(1000, random_state=0).to_csv(folder / "new.csv", index=False)
            command = "simulate data.csv --target y --business business --predict new.csv --model"
            costs = [run_smallpool(folder, *command.split(), model) for model in ("auto", "linear")]
            cells = [text for c in costs for text in (f"{c.cpu:.1f}", f"{c.megabytes:.0f}")]
            lines.append([case, *cells])
    header = ["Synthetic network", "auto: CPU s", "auto: MB", "linear: CPU s", "linear: MB"]
    show("Scale: the whole `simulate` command", header, lines)
