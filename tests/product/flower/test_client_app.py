from types import SimpleNamespace

import pytest

from smallpool_shared.errors import SmallpoolError

pytest.importorskip("flwr", reason="needs the flower extra")

from smallpool.flower import client_app, content


@pytest.mark.parametrize("kind", [SmallpoolError, KeyError])
def test_an_errors_text_stays_at_the_node(kind, tmp_path, monkeypatch):
    def fail(home, data):
        raise kind("a customer's cell")

    monkeypatch.setattr(client_app, "start_logging", lambda: None)
    monkeypatch.setattr(client_app, "Message", lambda body, reply_to: body)
    context = SimpleNamespace(node_config={"smallpool-home": str(tmp_path)})
    error = client_app._reply(fail, SimpleNamespace(content=content.wrap(b"")), context)
    assert error.reason == "The node could not answer. Its SuperNode's log says why."
