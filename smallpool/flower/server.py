"""The ServerApp: one `flwr run` is one training run of the network in the run's `home`."""

import asyncio
from contextlib import closing
from pathlib import Path

from flwr.app import Context
from flwr.serverapp import Grid, ServerApp

from smallpool.flower.post import GridPost
from smallpool.flower.relay import train_over
from smallpool_server.operator.network import Network
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.host.folders import home_folder
from smallpool_shared.host.service import start_logging, until_first_ends

app = ServerApp()


@app.main()
def train(grid: Grid, context: Context) -> None:
    """An error is raised to Flower, which marks the run as failed and shows the message."""
    given = str(context.run_config["home"])
    start_logging()
    with closing(Network(home_folder(Path(given) if given else None, "coordinator"))) as network:
        post = GridPost(grid)
        asyncio.run(until_first_ends(post.collect(), _train(network, post)))


async def _train(network: Network, post: GridPost) -> None:
    run = await train_over(network, post)
    if run.version is None:
        raise SmallpoolError(f"No model was published. {run.error}")
    print(f"Published model version {run.version}, from {run.members} members.")
    for name, reason in run.left_out.items():
        print(f"Left out: '{name}', because {reason}.")
