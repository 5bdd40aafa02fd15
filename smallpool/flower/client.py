"""The ClientApp. Flower starts it afresh for each message, so all state is in the member's home."""

from smallpool.flower import node
from smallpool.flower.client_app import client_app

app = client_app(node.greet, node.read)
