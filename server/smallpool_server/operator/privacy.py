"""What the network has spent of its members' privacy budget, and what it can still afford."""

import time
from typing import Any

from smallpool_server.operator.network import Network
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.privacy.policy import Guarantee, describe_training
from smallpool_shared.privacy.spending import RunBudget
from smallpool_shared.privacy.status import SpendingStatus, is_news, when


def check_affordable(network: Network, budget: RunBudget) -> None:
    """Members would refuse too. This says so at once, and when to try again."""
    now = time.time()
    if (possible := network.spending.read().affordable_at(budget, budget.guarantee, now)) > now:
        raise SmallpoolError(
            f"The year's privacy budget for {budget.activity} is spent, and the published model "
            f"stays in use. More {budget.activity} is possible from {when(possible)}."
        )


def check_can_train(network: Network) -> None:
    if guarantee := network.config().settings.guarantee:
        check_affordable(network, RunBudget.for_training(guarantee))


def version_privacy(network: Network, guarantee: Guarantee | None) -> str:
    """Under a lifetime epsilon a version builds on earlier ones, and so shares their limits."""
    said = describe_training(guarantee)
    if guarantee and not guarantee.is_yearly and network.facts.get("was_kept_by_row"):
        said += (
            " Runs before the upgrade kept it for each row, so they protect customers with "
            "several rows less."
        )
    return said


def budget_status(network: Network) -> dict[str, Any] | None:
    """Ready for JSON. None while the network trains without noise."""
    if (guarantee := network.config().settings.guarantee) is None:
        return None
    spending, now = network.spending.read(), time.time()
    possible = spending.affordable_at(RunBudget.for_training(guarantee), guarantee, now)
    status = SpendingStatus.of(spending, guarantee, possible, now).for_json()
    remarks = []
    if any(version.guarantee is None for version in network.versions.all()):
        remarks.append("The network has also trained without noise, which epsilon does not cover.")
    return status | {"remarks": remarks, "text": " ".join([status["text"], *remarks])}


def upgrade_notices(network: Network) -> list[str]:
    if not is_news(network.facts.get("became_private_at"), time.time()):
        return []
    return [
        "Since smallpool was upgraded, this network trains with noise, at most three times a year. "
        "Earlier versions had none: their totals could show single customers' outcomes. Members "
        "must upgrade too. Training without noise now takes `--no-epsilon`, here and at each "
        "member."
    ]
