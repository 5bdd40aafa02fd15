"""What joining gained, how the model is doing, and what has left this computer."""

from itertools import groupby

from smallpool_client.business.promise import model_privacy, promise, upgrade_notices
from smallpool_client.business.status import business_status
from smallpool_client.monitoring.alerts import FEWEST_OUTCOMES
from smallpool_client.pages.views import words
from smallpool_client.pages.views.desk import Desk, Fields, task
from smallpool_shared.model.pooled import PooledModel
from smallpool_shared.wire.messages import parse
from smallpool_shared.wire.service_pb2 import Model

_ENTRIES_READ, _RUNS_SHOWN = 5000, 20


@task
def gained(desk: Desk, fields: Fields) -> Fields:
    """Error is as in the report of `evaluate`."""
    model = desk.model()
    standing, outputs = model.standing, words.outputs(model)
    pooled = PooledModel.from_bytes(parse(Model, desk.facts.model or b"").pooled)
    shown: Fields = {
        "rows": standing.rows,
        "members": pooled.members,
        "network_rows": pooled.rows,
        "is_noisy": pooled.settings.guarantee is not None,
        "error_name": outputs.error_name,
    }
    if not (standing.standard_error and standing.alone):
        return shown | {"verdict": "too few"}
    together, alone, margin = standing.with_network, standing.alone, 2 * standing.standard_error

    def saved(loss: float) -> float:
        return 1 - outputs.error(max(loss, 0) / alone)

    verdict = "better" if alone - together > margin else "unclear"
    return shown | {
        "verdict": "worse" if standing.is_better_alone else verdict,
        "saved": saved(together),
        "range": [saved(together + margin), saved(together - margin)],
        "errors": [
            {
                "text": outputs.say_error(loss),
                "share": (1 - saved(loss)) / (1 - saved(max(together, alone))),
            }
            for loss in (together, alone)
        ],
    }


@task
def health(desk: Desk, fields: Fields) -> Fields:
    return {"status": business_status(desk.business), "fewest": FEWEST_OUTCOMES}


@task
def sharing(desk: Desk, fields: Fields) -> Fields:
    home, business = desk.home, desk.business
    budget, published, runs = business.budget(), business.published(), []
    entries = home.ledger.entries(last=_ENTRIES_READ)
    for (_, roster), group in groupby(entries, lambda entry: (entry["run"], entry["roster"])):
        own = list(group)
        runs.append(
            {
                "at": own[0]["at"],
                "roster": roster,
                "answers": sum(not entry["refusal"] for entry in own),
                "bytes": sum(entry["bytes"] for entry in own),
                "refusals": sorted({entry["refusal"] for entry in own} - {""}),
            }
        )
    lines = promise(business.settings(), business.limits())
    return {
        "promise": lines[:-1],  # the last names the command that this page stands for
        "ledger": home.ledger.summary(),
        "budget": budget and budget.for_json() | {"remarks": budget.remarks()},
        "news": upgrade_notices(home),
        "version": home.facts.model_version,
        "model_privacy": published and model_privacy(home, published.settings.guarantee),
        # The oldest of those read may be cut short.
        "runs": runs[len(entries) == _ENTRIES_READ :][::-1][:_RUNS_SHOWN],
    }
