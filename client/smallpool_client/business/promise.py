"""What will and will not leave this computer, in words for its owner."""

import time

from smallpool_client.answering.cells import SMALLEST_CELL
from smallpool_client.answering.rules import SNAPSHOT_STEP, Limits
from smallpool_client.home.home import Home
from smallpool_shared.privacy.policy import Guarantee, describe_training
from smallpool_shared.privacy.spending import RunBudget
from smallpool_shared.privacy.status import is_news
from smallpool_shared.settings import Settings

WITHOUT_NOISE = (
    "Without noise, the network's operator could read single customers from the totals: knowing "
    "a customer's other columns, they could often tell that customer's outcome. The published "
    "model could also show who is your customer. Agree only if you would trust the operator with "
    "your rows. What has left cannot be taken back."
)
_CONFIGURE = "smallpool client configure"


def promise(settings: Settings, limits: Limits) -> list[str]:
    masked = (
        f"masked so that only a total over at least {limits.min_members} businesses is readable"
    )
    lines = ["Never leaves this computer: your rows, customer IDs, your own model and predictions."]
    if reasons := standing_aside(settings, limits):
        lines += reasons
    elif settings.guarantee:
        lines += _with_noise(settings.guarantee, limits.guarantee, masked)
    else:
        lines += [
            f"Leaves: sums over your rows, {masked}, and whether {SNAPSHOT_STEP} or more rows "
            "have changed.",
            f"Categories that fewer than {SMALLEST_CELL} of your customers hold are merged first.",
            "With no noise, the operator could read the outcomes of many single customers.",
            f"Also leaves, masked: how often predictions were right, {SNAPSHOT_STEP} or more "
            "outcomes at a time.",
        ]
    return [*lines, "`smallpool client ledger` lists everything that has left."]


def standing_aside(settings: Settings, limits: Limits) -> list[str]:
    """Why the business will refuse the next training, and how to change that. Empty if it won't."""
    offered, own = settings.guarantee, limits.guarantee
    if own is None or (offered and RunBudget.for_training(offered).is_within(own)):
        return []
    if offered is None:
        return [
            "This network trains without noise, and you have not agreed to that. So you will get "
            f"its model but add nothing to it. To take part, run `{_CONFIGURE} --no-epsilon`, "
            "which first says what the operator could then read."
        ]
    return [
        f"The network's terms ({offered.describe()}) go beyond your limit ({own.describe()}), so "
        "you will get its model but add nothing to it. To take part, run "
        f"`{_CONFIGURE} {offered.option()}`."
    ]


def model_privacy(home: Home, guarantee: Guarantee | None) -> str:
    """Of the version that was trained under `guarantee`, and of those that it builds on."""
    if guarantee is None or guarantee.is_yearly or not home.facts.was_kept_by_row:
        return describe_training(guarantee)
    return (
        f"{describe_training(guarantee)} Before the upgrade it was kept for each row, so any of "
        "your customers who had several rows then is protected less."
    )


def notices(home: Home, settings: Settings, limits: Limits) -> list[str]:
    """What the owner should know of how the network's terms and their own limits fit."""
    if limits.guarantee is None and settings.guarantee and home.is_private():
        return [_still_consents(settings.guarantee)]
    # Straight after an upgrade, the stored terms are from before it.
    return upgrade_notices(home) or standing_aside(settings, limits)


def upgrade_notices(home: Home) -> list[str]:
    if not is_news(home.facts.became_private_at, time.time()):
        return []
    return [
        "Since smallpool was upgraded, this business answers only with noise. Earlier answers had "
        "none, so the operator could have read single customers' outcomes from them. To answer "
        f"without noise again, run `{_CONFIGURE} --no-epsilon`."
    ]


def _with_noise(offered: Guarantee, own: Guarantee | None, masked: str) -> list[str]:
    lines = [f"Leaves: sums with noise ({offered.describe()}), {masked}."]
    if offered.is_yearly:
        lines.append("Among them: how the network's model did on your later outcomes.")
    lines.append("Noise does not hide rough totals for your business as a whole, such as its size.")
    return lines if own else [*lines, _still_consents(offered)]


def _still_consents(offered: Guarantee) -> str:
    return (
        "You have agreed to answers without noise, so the operator can lessen or stop it, "
        f"unless you run `{_CONFIGURE} {offered.option()}`."
    )
