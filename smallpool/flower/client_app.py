"""A ClientApp around the two things that a node does."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path

from flwr.app import Context, Error, Message
from flwr.clientapp import ClientApp

from smallpool.flower.content import unwrap, wrap
from smallpool_shared.errors import Refusal, SmallpoolError
from smallpool_shared.host.folders import home_folder
from smallpool_shared.host.service import log, log_fault, start_logging

Handler = Callable[[Path, bytes], bytes]


def client_app(greet: Handler, read: Handler) -> ClientApp:
    app = ClientApp()
    app.query("greet")(partial(_reply, greet))
    app.query("read")(partial(_reply, read))
    return app


def _reply(handle: Handler, message: Message, context: Context) -> Message:
    """Flower would send an exception's text to the SuperLink, and that could quote a row."""
    start_logging()
    # From the node's own configuration, never the run's.
    given = context.node_config.get("smallpool-home")
    home = home_folder(Path(str(given)) if given else None, "client")
    reason = "The node could not answer. Its SuperNode's log says why."
    try:
        return Message(wrap(handle(home, unwrap(message.content))), reply_to=message)
    except SmallpoolError as error:
        log("cannot answer", logging.WARNING, reason=str(error))
        if isinstance(error, Refusal):
            reason = str(error)
    except Exception as error:
        log_fault("cannot answer", error)
    return Message(Error(code=0, reason=reason), reply_to=message)
