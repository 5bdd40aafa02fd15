"""
The SmallML paper's tables, on held-out rows and without noise, as the paper has none.

    python -m benchmarks.paper FOLDER [--mcmc]

FOLDER holds telco.csv, bank.csv and ecommerce.xlsx; docs/performance.md says where they come from.
"""

import argparse
import time
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.measure import dealt, show
from smallpool import SmallMLModel
from smallpool.evaluation.held_out import ALONE, NETWORK, POOLED, HeldOut, Piece
from smallpool.evaluation.metrics import measure
from smallpool.priors.build import build_prior
from smallpool.reference.options import Sampling
from smallpool.simulation.network import split_by_business
from smallpool_client.files.conforming.conform import to_rows
from smallpool_client.local.fits import fit_with_network
from smallpool_shared.model.encoder import Form
from smallpool_shared.threads import one_thread

NETWORKS, BUSINESSES, ROWS = 3, 15, 100
POOL, FRESH = 5000, 3000  # rows kept out of the prior: for networks, and to test them on
DISTINCT_SHOPPERS = 1345  # from there on, the e-commerce sheet repeats its customers
QUALITY = ("auc", "accuracy", "precision", "recall", "f1", "log_loss")
QUALITY_NAMES = ("AUC", "Accuracy", "Precision", "Recall", "F1", "Log loss")
PAPER_SIGMA = 1.02
ON_TRAINING = "AUC on training rows (not a valid test)"


def read_sources(folder: Path) -> dict[str, pd.DataFrame]:
    telco = pd.read_csv(folder / "telco.csv", na_values=" ").drop(columns="customerID")
    telco["Churn"] = (telco["Churn"] == "Yes").astype(int)
    bank = pd.read_csv(folder / "bank.csv")
    bank = bank.drop(columns=["RowNumber", "CustomerId", "Surname"], errors="ignore")
    bank["Tenure"] *= 12
    shop = pd.read_excel(folder / "ecommerce.xlsx", "E Comm", engine="calamine")
    names = {
        "Churn": "y",
        "Exited": "y",
        "gender": "Gender",
        "Tenure": "tenure",
        "DaySinceLastOrder": "recency",
        **dict.fromkeys(["NumOfProducts", "OrderCount"], "frequency"),
        **dict.fromkeys(["MonthlyCharges", "Balance", "CashbackAmount"], "monetary"),
    }
    tables = {"telco": telco, "bank": bank, "e-commerce": shop.drop(columns="CustomerID")}
    return {name: table.rename(columns=names) for name, table in tables.items()}


class Study:
    """The three sources in one table, cut into public rows, networks and fresh rows."""

    def __init__(self, sources: dict[str, pd.DataFrame]) -> None:
        table = pd.concat(sources.values()).sample(frac=1, random_state=0, ignore_index=True)
        self.pool, self.fresh = table[:POOL], table[POOL : POOL + FRESH]
        self.prior = build_prior([table[POOL + FRESH :]], "y")

    def network(self, draw: int, businesses: int = BUSINESSES) -> pd.DataFrame:
        """Draws share no rows, up to 15 businesses."""
        rows = (draw * BUSINESSES * ROWS + np.arange(businesses * ROWS)) % POOL
        return dealt(self.pool.iloc[rows], businesses)

    def fit(self, draw: int, businesses: int = BUSINESSES, **options: Any) -> SmallMLModel:
        options = {"model": "linear", "prior": self.prior, "epsilon": None} | options
        return SmallMLModel(**options).fit(self.network(draw, businesses), "y", "business")

    def fresh_for(self, model: SmallMLModel) -> pd.DataFrame:
        return dealt(self.fresh, len(model.businesses))

    def trial(self, businesses: int = BUSINESSES, **options: Any) -> pd.Series:
        """Figures on the fresh rows, averaged over the networks."""
        results = []
        for draw in range(NETWORKS):
            start = time.process_time()
            model = self.fit(draw, businesses, **options)
            seconds = time.process_time() - start
            seen = scored(model, self.network(draw, businesses))
            results.append(
                figures(scored(model, self.fresh_for(model)))
                | {
                    "training_auc": measure(seen, NETWORK)["auc"],
                    "training_coverage": seen.covered.mean(),
                    "sigma": model.pooled.population.between_variance.mean() ** 0.5,
                    "seconds": seconds,
                }
            )
        return pd.DataFrame(results).mean()


def scored(model: SmallMLModel, table: pd.DataFrame) -> HeldOut:
    schema, pieces = model.pooled.layout, []
    businesses = split_by_business(to_rows(table, schema), table["business"])
    for index, (name, rows) in enumerate(businesses.items()):
        forecast = model.businesses[name].forecast(rows)
        pieces.append(Piece(index, 0, rows.y, {NETWORK: forecast.expected}, forecast))
    return HeldOut.of(schema.target, model.settings.alpha, list(businesses), pieces)


def figures(held: HeldOut) -> dict[str, float]:
    is_right = held.expected[NETWORK].argmax(axis=1) == held.y
    return measure(held, NETWORK) | {
        "churner_coverage": held.covered[held.y == 1].mean(),
        "churners_called": is_right[held.y == 1].mean(),
    }


def base_model(sources: dict[str, pd.DataFrame], with_copies: pd.DataFrame) -> None:
    prior = build_prior(sources, "y", base_model=False)
    copies = build_prior([with_copies], "y", base_model=False).held_out["auc"]
    own = {source.name: source.held_out["auc"] for source in prior.sources}
    paper = (0.905, 0.867, 0.765, 0.546, 0.637, 0.304)
    rows = [
        *zip(QUALITY_NAMES, paper, (prior.held_out[key] for key in QUALITY), strict=True),
        ("AUC, telco", 0.862, own["telco"]),
        ("AUC, bank", 0.874, own["bank"]),
        ("AUC, e-commerce", "", own["e-commerce"]),
        ("AUC, e-commerce with its repeated customers (not a valid test)", 0.979, copies),
    ]
    show("Table 4.3: the base model", ["Measure", "Paper", "smallpool"], rows)


def accuracy(study: Study, trials: dict[str, pd.Series]) -> None:
    results = {}
    for kind in ("linear", "auto"):
        model = SmallMLModel(model=kind, prior=study.prior, epsilon=None)
        tables = [
            model.evaluate(study.network(k), "y", "business").overall for k in range(NETWORKS)
        ]
        results[kind] = pd.concat(tables).groupby("model").mean(numeric_only=True)
    rows = [
        ("Hierarchy with prior (`--model linear`)", 0.967, "linear", NETWORK),
        ("Complete pooling", 0.821, "linear", POOLED),
        ("Each business alone", 0.726, "linear", ALONE),
        ("`--model auto` with prior", "", "auto", NETWORK),
        ("Complete pooling, with boosted trees", "", "auto", POOLED),
    ]
    show(
        "Table 5.2: accuracy, by 5-fold cross-validation",
        ["Method", "Paper's AUC", *QUALITY_NAMES, ON_TRAINING],
        (
            (
                name,
                paper,
                *results[kind].loc[who, list(QUALITY)],
                trials[kind]["training_auc"] if who == NETWORK else "",
            )
            for name, paper, kind, who in rows
        ),
    )


def memorising(study: Study) -> None:
    """The hierarchy with the paper's wide sigma, on true and shuffled labels."""
    rows = []
    for name, is_shuffled in (("True labels", False), ("Shuffled labels", True)):
        table = study.network(0)
        if is_shuffled:
            table["y"] = np.random.default_rng(0).permutation(table["y"])
        model = SmallMLModel(model="linear", epsilon=None).fit(table, "y", "business")
        pooled, new = model.pooled, study.fresh_for(model)
        variance = np.full_like(pooled.population.between_variance, PAPER_SIGMA**2)
        population = pooled.population.model_copy(update={"between_variance": variance})
        wide = pooled.model_copy(update={"population": population})
        aucs = []
        for business, own in table.groupby("business"):
            parts = [to_rows(p, pooled.layout) for p in (new[new["business"] == business], own)]
            predictor = fit_with_network(wide, parts[1], None).predictor
            aucs.append([roc_auc_score(p.y, predictor.scores(p.values).mean[:, 0]) for p in parts])
        rows.append((name, *np.mean(aucs, axis=0)))
    header = ["Fitted to", "AUC on fresh rows", ON_TRAINING]
    show(f"The hierarchy with sigma held at the paper's {PAPER_SIGMA}", header, rows)


def uncertainty(trials: dict[str, pd.Series]) -> None:
    rows = [
        ("Coverage", 0.920, "coverage"),
        ("Coverage of churners", "", "churner_coverage"),
        ("Singleton sets", 0.943, "singleton_rate"),
        ("Mean set size", 1.057, "set_size"),
        ("Calibration slope", 0.97, "calibration_slope"),
        ("Coverage on training rows (not a valid test)", "", "training_coverage"),
    ]
    show(
        "Table 5.3: uncertainty, on fresh rows",
        ["Measure", "Paper", "Linear", "Linear, `--marginal`", "`--model auto`"],
        (
            (name, paper, *(trials[kind][key] for kind in ("linear", "marginal", "auto")))
            for name, paper, key in rows
        ),
    )


def ablations(study: Study, trials: dict[str, pd.Series]) -> None:
    model = study.fit(0)
    encoder, fresh = model.pooled.encoder, to_rows(study.fresh, model.pooled.layout)
    base_score = encoder.encode(fresh.values)[:, encoder.form == Form.SCORE]
    full = trials["linear"]
    variants = {
        "Layers 2 and 3: no prior": study.trial(prior=None),
        "With the prior's coefficients": study.trial(
            prior=study.prior.model_copy(update={"base": None})
        ),
        "With its base model too: all three layers": full,
        "Layers 1 and 2: the likeliest label, no sets": pd.Series(
            dict(full) | {"coverage": full["accuracy"], "churner_coverage": full["churners_called"]}
        ),
        "`--model auto`, no prior": study.trial(model="auto", prior=None),
        "`--model auto`, with prior": trials["auto"],
    }
    keys = ["auc", "log_loss", "coverage", "churner_coverage", "training_auc"]
    show(
        "The layers, on fresh rows",
        ["Layers", "AUC", "Log loss", "Coverage", "Of churners", ON_TRAINING],
        [
            ("Layer 1: the base model", roc_auc_score(fresh.y, base_score), "", "", "", ""),
            *((name, *own[keys]) for name, own in variants.items()),
        ],
    )


def sensitivity(study: Study, default: pd.Series) -> None:
    rows = [("Defaults: tau 2, alpha 0.1, lambda 1", 0.967, 0.919, default)]
    for tau, *paper in ((1, 0.962, 0.901), (3, 0.968, 0.923), (5, 0.969, 0.927)):
        with patch("smallpool_server.training.one_variance.SIGMA_SCALE", tau):
            rows.append((f"tau {tau}", *paper, study.trial()))
    for alpha, covered in ((0.05, 0.961), (0.15, 0.874), (0.2, 0.828)):
        rows.append((f"alpha {alpha}", 0.967, covered, study.trial(alpha=alpha)))
    for inflation, *paper in ((0.5, 0.958, 0.908), (1.5, 0.969, 0.924), (2.0, 0.970, 0.926)):
        prior = study.prior.model_copy(update={"inflation": inflation})
        rows.append((f"lambda {inflation:g}", *paper, study.trial(prior=prior)))
    show(
        "Table C.2: settings, on fresh rows",
        ["Setting", "Paper's AUC", "AUC", "Paper's coverage", "Coverage", "Singleton sets"],
        (
            (name, auc, own["auc"], covered, own["coverage"], own["singleton_rate"])
            for name, auc, covered, own in rows
        ),
    )


def network_size(study: Study) -> None:
    paper = {3: 0.895, 5: 0.931, 10: 0.958, 15: 0.967, 20: 0.972, 30: 0.976, 50: 0.979}
    rows = []
    for count, auc in paper.items():
        own, plain = study.trial(count), study.trial(count, prior=None)
        seconds = f"{own['seconds']:.1f}"
        rows.append((count, auc, own["auc"], plain["auc"], own["coverage"], own["sigma"], seconds))
    header = ["Businesses", "Paper's AUC", "AUC", "AUC, no prior", "Coverage", "sigma", "CPU-s"]
    show("Table C.3: the number of businesses, on fresh rows", header, rows)


def sampling(study: Study) -> None:
    by_ep = study.fit(0)
    new = study.fresh_for(by_ep)
    rows = []
    for warmup in (1000, 2000):
        start = time.process_time()
        model = study.fit(0, inference="mcmc", sampling=Sampling(warmup=warmup))
        seconds, found = time.process_time() - start, model.posterior.diagnostics
        gap = (model.predict(new)["probability"] - by_ep.predict(new)["probability"]).abs()
        own = figures(scored(model, new))
        rows.append(
            (
                f"{warmup:,}",
                found.worst_r_hat,
                f"{found.least_bulk_ess:,.0f} / {found.least_tail_ess:,.0f}",
                found.divergences,
                own["auc"],
                own["coverage"],
                f"{gap.mean():.4f} / {gap.max():.4f}",
                f"{seconds:.0f}",
            )
        )
    header = ["Warmup", "Worst R-hat", "Least ESS, bulk / tail", "Divergences", "AUC", "Coverage"]
    show("Tables 5.3 and C.2: MCMC", [*header, "From EP, mean / most", "CPU-s"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder of the three public files")
    parser.add_argument("--mcmc", action="store_true", help="print only the MCMC table (slow)")
    arguments = parser.parse_args()
    sources = read_sources(arguments.folder)
    with_copies = sources["e-commerce"]
    sources["e-commerce"] = with_copies[:DISTINCT_SHOPPERS]
    study = Study(sources)
    if arguments.mcmc:
        sampling(study)
        return
    base_model(sources, with_copies)
    trials = {
        "linear": study.trial(),
        "marginal": study.trial(per_class=False),
        "auto": study.trial(model="auto"),
    }
    accuracy(study, trials)
    memorising(study)
    uncertainty(trials)
    ablations(study, trials)
    sensitivity(study, trials["linear"])
    network_size(study)


if __name__ == "__main__":
    with one_thread():
        main()
