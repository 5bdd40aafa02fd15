"""The ClientApp that a simulation submits in place of the deployed one."""

from smallpool.flower.client_app import client_app
from smallpool.simulation.transports import flower_node

app = client_app(flower_node.greet, flower_node.read)
