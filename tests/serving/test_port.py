import socket
import sys

import pytest
from projects import call
from serving.postgres import free_port

from citydesk import CitydeskError
from citydesk.serving.port import reserve_port


@pytest.mark.slow
def test_a_busy_port_is_refused_before_any_heavy_import(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        serve = [sys.executable, "-X", "importtime", "-m", "citydesk.cli", "serve", "--port", port]
        result = call(serve, tmp_path, check=False)
    assert result.returncode == 1
    assert f"port {port}: Address already in use. Stop" in result.stderr.splitlines()[-1]
    assert [name for name in ("numpy", "torch", "uvicorn") if name in result.stderr] == []


def test_a_second_start_is_refused_while_the_first_loads():
    port = free_port()
    with reserve_port("127.0.0.1", port), pytest.raises(CitydeskError, match="--port"):
        reserve_port("localhost", port)


def test_the_connections_of_a_service_that_has_ended_are_no_obstacle():
    with socket.create_server(("127.0.0.1", 0)) as former:
        address = former.getsockname()
        with socket.create_connection(address):
            former.accept()[0].close()
    with reserve_port(*address), socket.socket() as caller:
        assert caller.connect_ex(address) != 0


@pytest.mark.parametrize("host", ["192.0.2.1", "two..dots"])
def test_an_address_that_is_not_this_machine_s_is_refused(host):
    with pytest.raises(CitydeskError, match=rf"Cannot listen on {host}.*--host"):
        reserve_port(host, 0)
