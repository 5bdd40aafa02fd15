"""The default model from file to predictions, beside one central CatBoost."""

import tempfile
from pathlib import Path

import pandas as pd
from sklearn.metrics import log_loss

from benchmarks.measure import cpu_seconds, run_python, run_smallpool, show
from smallpool import SmallMLModel

CATBOOST = """
import pandas as pd
from catboost import CatBoostClassifier

old, new = pd.read_csv("old.csv"), pd.read_csv("new.csv")
y = old.pop("y")
text = list(old.select_dtypes(exclude="number"))
old[text], new[text] = (t[text].astype(object).fillna("?").astype(str) for t in (old, new))
model = CatBoostClassifier(verbose=0, allow_writing_files=False).fit(old, y, cat_features=text)
pd.DataFrame({"probability": model.predict_proba(new)[:, 1]}).to_csv("peer.csv")
"""


def main(tables: dict[str, pd.DataFrame]) -> None:
    training, scoring = [], []
    for name, table in tables.items():
        old, new = table[:1500], table[1500:].drop(columns="y")
        with tempfile.TemporaryDirectory() as path:
            folder = Path(path)
            old.to_csv(folder / "old.csv", index=False)
            new.to_csv(folder / "new.csv", index=False)
            command = "simulate old.csv --target y --business business --predict new.csv --out ."
            ours = run_smallpool(folder, *command.split()).cpu
            theirs = run_python(folder, "-c", CATBOOST).cpu
            outputs = (pd.read_csv(folder / file) for file in ("predictions.csv", "peer.csv"))
            losses = [log_loss(table["y"][1500:], output["probability"]) for output in outputs]
        training.append([name, f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.1f}", *losses])
        scoring.append([name, *_scoring(SmallMLModel().fit(old, "y", "business"), new)])
    header = ["Rows", "Our CPU s", "CatBoost's", "Ratio", "Our log loss", "CatBoost's"]
    show("Whole command: 15 x 100 rows, then 3,000 new ones", header, training)
    header = ["Rows", "One row, CPU ms", "100,000 rows, CPU s"]
    show("Prediction in Python, with intervals, set and reasons", header, scoring)


def _scoring(model: SmallMLModel, new: pd.DataFrame) -> list[str]:
    one, many = new[:1], new.sample(100_000, replace=True, random_state=0)
    single, bulk = (
        cpu_seconds(lambda: model.predict(one), 99),
        cpu_seconds(lambda: model.predict(many)),
    )
    return [f"{1000 * single:.1f}", f"{bulk:.1f}"]
