"""What a business's own network gains, in percent of the loss on fresh synthetic rows.

python -m benchmarks.smallmlp_own_pattern
"""

import pandas as pd

from tests.support.own_pattern import PATTERNS, gain


def main() -> None:
    cases = [(pattern, 300, 10) for pattern in PATTERNS if pattern != "none"]
    cases += [("product", 100, 10), *(("none", rows, 100) for rows in (40, 100, 300))]
    table = pd.DataFrame(
        [
            (pattern, rows, task, 100 * gain(task, pattern, rows, 85, 5000 + seed))
            for pattern, rows, businesses in cases
            for task in ("binary", "multiclass", "regression")
            for seed in range(businesses)
        ],
        columns=["pattern", "rows", "task", "gain"],
    )
    summary = table.pivot_table("gain", ["pattern", "rows"], "task", ["mean", "min"], sort=False)
    print(summary.round(2).to_string())


if __name__ == "__main__":
    main()
