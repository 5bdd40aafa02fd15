"""Does an order log predict who stops buying better than recency alone?

    python -m benchmarks.orders ORDERS

Customers are dealt at random into 15 businesses of 100, and the rest are held out. They are scored
at the training cutoff, and again one horizon later, which is how the model is used.
"""

import argparse
import datetime as dt

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from smallpool import SmallMLModel
from smallpool_client.files.reading.reader import read_table
from smallpool_client.orders.customers import TARGET, customer_table
from smallpool_client.orders.log import CUSTOMER, read_orders
from smallpool_client.orders.settings import OrderLog
from smallpool_shared.schema.days import to_date

BUSINESSES, ROWS = 15, 100


def labelled(orders: pd.DataFrame, cutoff: dt.date, horizon: int) -> pd.DataFrame:
    log = OrderLog(horizon=horizon, cutoff=cutoff.isoformat())
    return customer_table(orders, log).dropna(subset=TARGET)


def trial(earlier: pd.DataFrame, later: pd.DataFrame, seed: int) -> dict[tuple[str, str], float]:
    train = earlier.sample(BUSINESSES * ROWS, random_state=seed)
    train["shop"] = np.arange(len(train)) % BUSINESSES
    model = SmallMLModel(schema="churn").fit(train, target=TARGET, business="shop")
    figures = {}
    for period, table in (("same cutoff", earlier), ("one horizon later", later)):
        test = table[~table[CUSTOMER].isin(train[CUSTOMER])]
        test = test.assign(shop=np.arange(len(test)) % BUSINESSES)
        y = test.pop(TARGET).astype(int)
        figures[period, "smallpool"] = roc_auc_score(y, model.predict(test)["probability"])
        figures[period, "recency alone"] = roc_auc_score(y, test["recency"])
        figures[period, "gain"] = figures[period, "smallpool"] - figures[period, "recency alone"]
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("orders", help="an order log with more than 1,500 customers")
    parser.add_argument("--horizon", type=int, default=90, help="days without an order")
    parser.add_argument("--seeds", type=int, default=10, help="how many deals to average")
    args = parser.parse_args()
    orders = read_table(args.orders)
    last = int(read_orders(orders, OrderLog()).day.max())
    earlier, later = (
        labelled(orders, to_date(last - back * args.horizon), args.horizon) for back in (2, 1)
    )
    trials = pd.DataFrame([trial(earlier, later, seed) for seed in range(args.seeds)])
    print("AUC on held-out customers")
    print(trials.agg(["mean", "std", "min"]).T.round(3).to_string())


if __name__ == "__main__":
    main()
