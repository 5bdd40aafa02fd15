"""Tasks for a daemon's worker."""

import time

from smallpool_shared.errors import SmallpoolError


def echo(business, payload):
    print("A library's chatter must not reach the result.", flush=True)
    return business.home.name.encode() + payload


def object_to(business, payload):
    raise SmallpoolError("Plain words.")


def hang(business, payload):
    time.sleep(600)
