import contextlib

import pytest

from e2e.gate.gateways import TOKEN, Recorder


@pytest.fixture
def servers():
    """Keeps a server until the test ends."""
    with contextlib.ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def application(servers):
    return servers(Recorder())


@pytest.fixture
def mock_gate(servers):
    return servers(Recorder())


@pytest.fixture
def start_gate(shop, serve):
    """Starts keysieve with the route /t/{key}. Unless `guard` says otherwise, it denies every miss."""
    def start(token=TOKEN, **guard):
        guard = {"routes": ["/t/{key}"], "false_positive_rate": 1e-9, "miss_allowance": 0, **guard}
        return serve(shop, guard, listen={"token": token} if token else {})

    return start
