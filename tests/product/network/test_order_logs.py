import numpy as np
import pandas as pd
import pytest

from smallpool_client.files.drafting.schema_file import read_schema
from smallpool_client.source import Source
from smallpool_shared.errors import SmallpoolError
from tests.support.live import LiveNetwork


def test_a_member_with_an_order_log_takes_the_networks_horizon(tmp_path):
    rng = np.random.default_rng(0)
    # Too short for the usual 90 days.
    days = np.datetime64("2024-01-01") + rng.integers(80, size=200)
    log = pd.DataFrame({"customer": rng.integers(90, size=200), "date": days, "amount": 20})
    schema = read_schema("churn").model_copy(update={"horizon": 30})
    with LiveNetwork(tmp_path, schema=schema) as live:
        live.serve()
        log.to_csv(live.data("shop 01"), index=False)
        for said in (live.join("shop 01", "--orders"), live.client("shop 01", "check")):
            assert "in the next 30 days" in said
            assert f" {log['customer'].nunique()} customers.\n" in said
        assert Source.from_bytes(live.fact("shop 01", "source")).orders.horizon == 30

        table = tmp_path / "customers.csv"
        Source.from_bytes(live.fact("shop 01", "source")).load().to_csv(table, index=False)
        with pytest.raises(SmallpoolError, match="add --no-orders"):
            live.client("shop 01", "check", table)
        assert "Understood" in live.client("shop 01", "check", table, "--no-orders")
