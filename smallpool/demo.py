"""A network of synthetic shops, scored on customers that it never saw."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from smallpool.api import SmallMLModel
from smallpool.progress import Report
from smallpool.results import prepare_folder, summary, write_results
from smallpool.synthetic import synthetic_customers
from smallpool_client.files.conforming.conform import to_rows
from smallpool_client.files.writer import write_table

_SHOPS, _KNOWN, _NEW = 15, 100, 200
_SHRINK = 0.3**0.5  # equals the penalty C = 0.3, an option that scikit-learn 1.10 deprecates


def run_demo(folder: Path, progress: Report) -> list[str]:
    """Writes the data and the results to `folder`, and returns the lines to print."""
    prepare_folder(folder, inputs=[])
    table = synthetic_customers(_SHOPS, _KNOWN + _NEW)
    is_known = table.groupby("shop").cumcount() < _KNOWN
    known, new = table[is_known], table[~is_known]
    write_table(known, folder / "synthetic-customers.csv")
    write_table(new.drop(columns="churned"), folder / "synthetic-new-customers.csv")

    model = SmallMLModel(transport="grpc", progress=progress).fit(known, "churned", "shop")
    predictions = model.predict(new.drop(columns="churned"))
    written = write_results(model, predictions, folder, synthetic=True)

    sets = predictions["conformal_set"].str.split("|")
    covered = np.mean([label in held for label, held in zip(new["churned"], sets, strict=True)])
    first_shop = predictions[predictions["shop"] == predictions["shop"].iloc[0]]
    return [
        "SYNTHETIC DATA: these shops and customers are generated.",
        "A coordinator and its members talked over gRPC on this machine, with TLS and masked sums.",
        *summary(model, predictions),
        "",
        f"On {len(new):,} new customers (AUC: 0.5 is guessing, 1 is perfect):",
        f"  each shop alone    AUC {_mean_auc(new, _alone(model, known, new)):.3f}",
        f"  in the network     AUC {_mean_auc(new, predictions['probability']):.3f}",
        f"  sets that held the outcome: {covered:.1%}, aiming at {1 - model.settings.alpha:.0%}",
        "",
        f"Whom {first_shop['shop'].iloc[0]} should call first:",
        *(
            f"  {row.customer_id}  {row.probability:4.0%}  {row.reasons}"
            for row in first_shop.nlargest(3, "probability").itertuples()
        ),
        "",
        f"Wrote {', '.join(map(str, written))}.",
    ]


def _alone(model: SmallMLModel, known: pd.DataFrame, new: pd.DataFrame) -> pd.Series:
    """Each shop's own logistic regression, on the same features."""
    probability = pd.Series(np.nan, index=new.index)
    for shop, own in known.groupby("shop"):
        is_own = new["shop"] == shop
        rows, new_rows = (to_rows(part, model.pooled.layout) for part in (own, new[is_own]))
        x, x_new = (_SHRINK * model.pooled.encoder.encode(r.values) for r in (rows, new_rows))
        probability[is_own] = LogisticRegression().fit(x, rows.y).predict_proba(x_new)[:, 1]
    return probability


def _mean_auc(new: pd.DataFrame, probability: pd.Series) -> float:
    shops = new.groupby("shop")["churned"]
    return float(np.mean([roc_auc_score(y == "yes", probability[y.index]) for _, y in shops]))
