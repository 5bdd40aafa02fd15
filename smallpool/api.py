"""A whole network in one Python object."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from smallpool.checksum import with_checksum, without_checksum
from smallpool.options import Options
from smallpool.priors.loading import load_prior
from smallpool.progress import Report, silent
from smallpool.reference.options import Sampling, check_sampled
from smallpool.simulation.job import Job
from smallpool.simulation.network import TrainedNetwork, split_by_business
from smallpool.simulation.own_schema import with_own_target
from smallpool.simulation.table_notes import table_notes, warn_about
from smallpool.simulation.training import Trained, train_network
from smallpool.simulation.weights import weighted
from smallpool_client.answering.newcomer import adapt_newcomer
from smallpool_client.files.atomic import replacing
from smallpool_client.files.conforming.conform import (
    business_names,
    key_column,
    match_columns,
    to_rows,
)
from smallpool_client.files.drafting.draft import draft_schema
from smallpool_client.files.drafting.schema_file import read_schema
from smallpool_client.local.adapt import Fits
from smallpool_client.local.model import LocalModel
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.model.pooled import PooledModel
from smallpool_shared.model.prior import Prior
from smallpool_shared.schema.rows import Rows
from smallpool_shared.schema.schema import Schema
from smallpool_shared.schema.words import category_key
from smallpool_shared.threads import one_thread

if TYPE_CHECKING:
    from smallpool.evaluation.evaluation import Evaluation
    from smallpool.reference.network import Posterior


class SmallMLModel(Options):
    """
    Simulates a network on one table that holds every business's rows, with the code that a real
    network runs. The options are those of `smallpool simulate`; docs/python.md describes them.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        self._network: TrainedNetwork | None = None
        # Left by `fit` for the report, and never saved.
        self.fits: dict[str, Fits] = {}
        self.posterior: Posterior | None = None
        self._table_notes: list[str] = []

    def __repr__(self) -> str:
        """Once fitted, it also says what the fit was, whatever the options have become since."""
        if self._network is None:
            return super().__repr__()
        pooled, guarantee = self.pooled, self.pooled.settings.guarantee
        return (
            f"<{super().__repr__()} fitted to '{pooled.layout.target.name}' at "
            f"{len(self.businesses):,} businesses, "
            f"with {guarantee.describe() if guarantee else 'no noise'}>"
        )

    @property
    def network(self) -> TrainedNetwork:
        if self._network is None:
            raise SmallpoolError("The model is not fitted yet. Call fit or load first.")
        return self._network

    @property
    def pooled(self) -> PooledModel:
        """What the coordinator published."""
        return self.network.pooled

    @property
    def businesses(self) -> dict[str, LocalModel]:
        """What each business keeps."""
        return self.network.businesses

    @property
    def notes(self) -> list[str]:
        return [*self._table_notes, *self.network.notes()]

    def fit(
        self,
        table: pd.DataFrame,
        target: str,
        business: str,
        public: pd.DataFrame | Sequence[pd.DataFrame] | None = None,
        *,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Rows with a blank outcome are left out. `public` tables become a transfer prior."""
        self._fit(table, target, business, public, sample_weight)
        warn_about(self._table_notes)
        return self

    def evaluate(
        self,
        table: pd.DataFrame,
        target: str,
        business: str,
        public: pd.DataFrame | Sequence[pd.DataFrame] | None = None,
        *,
        folds: int = 5,
        time: str | None = None,
        shuffle: bool = False,
    ) -> "Evaluation":
        """
        Fits, then cross-validates against each business alone and one model for all. With a `time`
        column, the past predicts the future; so does a number with a date, unless you `shuffle`.
        """
        from smallpool.evaluation.cross_validation import cross_validate
        from smallpool.evaluation.evaluation import Evaluation
        from smallpool.evaluation.splits import Plan

        plan = Plan(folds, time, shuffle)
        plan.check()
        job = self._fit(table, target, business, public)
        warn_about(self._table_notes)
        identified = key_column(job.schema, match_columns(table, job.schema)) is not None
        splits = plan.split(job.schema, job.businesses, job.settings.seed, identified)
        held = cross_validate(job, lambda part: self._train(part, silent)[0], splits, self.progress)
        return Evaluation(held, (*plan.notes(job.schema, splits), *self.notes))

    def _fit(
        self,
        table: pd.DataFrame,
        target: str,
        business: str,
        public: pd.DataFrame | Sequence[pd.DataFrame] | None,
        sample_weight: ArrayLike | None = None,
    ) -> Job:
        settings, schema = (
            self.settings,
            self._schema_for(table, target, business, public is not None),
        )
        names, rows = business_names(table, business), to_rows(table, schema)
        if sample_weight is not None:
            rows = weighted(rows, sample_weight, settings)
        rounds = count(1)
        job = Job(
            schema,
            settings,
            self._prior_for(schema, rows, str(business), public),
            split_by_business(rows, names),
            lambda query: self.progress(f"Round {next(rounds)}: {query.purpose}", 0, None),
        )
        (pooled, models, self.fits, refusals), self.posterior = self._train(job, self.progress)
        self._network = TrainedNetwork(
            pooled=pooled,
            business_column=str(names.name),
            businesses=models,
            newcomer=adapt_newcomer(pooled),
            refusals=refusals,
            label_values=_label_values(table, schema, rows),
        )
        self._table_notes = list(table_notes(table, schema, rows, str(names.name)))
        return job

    def adapt(self, table: pd.DataFrame) -> Self:
        """Businesses that took no part adapt the network's model to their rows in `table`."""
        network = self.network
        schema = network.pooled.layout
        if schema.target.name not in match_columns(_frame(table), schema):
            raise SmallpoolError(f"The table has no '{schema.target.name}' column to adapt to.")
        names = business_names(table, network.business_column)
        known = set(map(category_key, network.businesses))
        if members := [name for name in names.unique() if category_key(name) in known]:
            raise SmallpoolError(f"'{members[0]}' has a model already. Call fit to retrain it.")
        newcomers = split_by_business(to_rows(table, schema), names)
        models = {name: adapt_newcomer(network.pooled, rows) for name, rows in newcomers.items()}
        self._network = network.model_copy(update={"businesses": network.businesses | models})
        return self

    def predict(self, table: pd.DataFrame) -> pd.DataFrame:
        """Keeps the table's order and index. An unknown business gets the network's model."""
        with one_thread():
            predictions = self.network.predict(_frame(table))
        warn_about(predictions.attrs["notes"])
        return predictions

    def save(self, path: Path | str) -> None:
        data = with_checksum(self.network.to_bytes())
        with replacing(path) as stream:
            stream.write(data)

    def save_report(
        self, path: Path | str, evaluation: "Evaluation | None" = None, *, synthetic: bool = False
    ) -> None:
        """One HTML file, from `evaluation` or else from each business's leave-one-out scores."""
        from smallpool.reports.report import render_report

        if not self.fits:
            raise SmallpoolError("A report needs the rows, and a saved model has none. Call fit.")
        page = render_report(
            self.network, self.fits, self.notes, self.posterior, evaluation, synthetic
        )
        with replacing(path) as stream:
            stream.write(page.encode(errors="replace"))

    @classmethod
    def load(cls, path: Path | str) -> Self:
        try:
            content = Path(path).read_bytes()
        except OSError as error:
            raise SmallpoolError(f"Cannot read the model {path}: {error.strerror}.") from None
        network = TrainedNetwork.from_bytes(without_checksum(content, TrainedNetwork.kind))
        model = cls(**network.pooled.settings.model_dump(), schema=network.pooled.layout)
        model._network = network
        return model

    def _train(self, job: Job, progress: Report) -> tuple[Trained, "Posterior | None"]:
        if self.inference == "ep":
            return train_network(job, self.transport, progress), None
        check_sampled(job.schema.target)
        from smallpool.reference.network import fit_reference

        return fit_reference(job, self.sampling or Sampling(), progress)

    def _prior_for(
        self,
        schema: Schema,
        rows: Rows,
        business: str,
        public: pd.DataFrame | Sequence[pd.DataFrame] | None,
    ) -> Prior | None:
        if public is None:
            return (
                self.prior if isinstance(self.prior, Prior | None) else load_prior(str(self.prior))
            )
        if self.prior is not None:
            raise SmallpoolError("Give either a prior or public tables, not both.")
        from smallpool.priors.for_network import build_prior_for

        tables = [_frame(one) for one in (public if isinstance(public, list | tuple) else [public])]
        return build_prior_for(schema, rows, tables, business, self.settings.seed, self.progress)

    def _schema_for(
        self, table: pd.DataFrame, target: str, business: str, has_public: bool
    ) -> Schema:
        if self.schema is None:
            # Transfer priors and the reference sampler know a number only as a regression.
            plain = has_public or self.prior is not None or self.inference == "mcmc"
            return draft_schema(
                _frame(table), target, business, self.task, exposure=self.exposure, plain=plain
            )
        schema = self.schema if isinstance(self.schema, Schema) else read_schema(str(self.schema))
        if self.task not in (None, schema.target.task):
            raise SmallpoolError(
                f"The schema's task is {schema.target.task}, not {self.task}. Make the two agree."
            )
        if self.exposure not in (None, schema.target.exposure):
            raise SmallpoolError(
                f"The schema's exposure is not '{self.exposure}'. Name it under [target] in the "
                "schema, and drop the exposure option."
            )
        return with_own_target(schema, _frame(table), target)


def _frame(table: object) -> pd.DataFrame:
    if not isinstance(table, pd.DataFrame):
        raise SmallpoolError(f"Expected a pandas DataFrame, not {type(table).__name__}.")
    return table


def _label_values(
    table: pd.DataFrame, schema: Schema, rows: Rows
) -> tuple[bool | int | float | str, ...]:
    """Labels that the caller gave as numbers or truth values come back as such."""
    column = table[match_columns(table, schema)[schema.target.name]]
    firsts = [np.flatnonzero(rows.y == code)[:1] for code in range(len(schema.target.labels))]
    values = column.iloc[np.concatenate(firsts)].tolist() if firsts else []
    is_typed = len(values) == len(firsts) and all(isinstance(v, int | float) for v in values)
    return tuple(values) if is_typed else ()
