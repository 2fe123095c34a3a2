"""Endless requests, sent to a real `citydesk serve` with few open files and little memory."""

import resource
import select
import socket
import sys
from contextlib import ExitStack, suppress

import psutil
import pytest
from serving.newsroom import Site, eventually, served_copy
from serving.process import Server

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="It limits another process."),
]

OPEN_FILES = 256
SPARE_MEMORY = 1_000_000_000
GET = b"GET /healthz HTTP/1.1\r\nHost: x\r\n"


@pytest.fixture(scope="module")
def server(trained_project, tmp_path_factory):
    server = Server(served_copy(trained_project, tmp_path_factory.mktemp("limits") / "project"))
    _, most = own = resource.getrlimit(resource.RLIMIT_NOFILE)
    try:
        resource.setrlimit(resource.RLIMIT_NOFILE, (OPEN_FILES, most))
        server.start()
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 4096), most))
        assert is_answering(server)
        process = psutil.Process(server.process.pid)
        process.rlimit(psutil.RLIMIT_DATA, [process.memory_info().data + SPARE_MEMORY] * 2)
        yield server
        assert "Traceback" not in server.log.read_text()
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, own)
        server.kill()


@pytest.fixture
def connect(server):
    with ExitStack() as stack:

        def connect(start):
            connection = socket.create_connection(("127.0.0.1", server.port), timeout=60)
            with suppress(ConnectionError):
                stack.enter_context(connection).sendall(start)
            return connection

        yield connect


def post(server, framing):
    token = f"Authorization: Bearer {server.site.token}"
    return f"POST /v1/articles HTTP/1.1\r\nHost: x\r\n{token}\r\n{framing}\r\n\r\n".encode()


def is_answering(server):
    with Site(server.project, server.port) as site:
        return site.offers(site.publish()) and not site.problems()


@pytest.mark.parametrize(("more", "end", "status"), [(199, 2, 200), (200, 2, 431), (300, 0, 431)])
def test_a_request_has_200_headers_at_most(connect, more, end, status):
    answer = connect(GET + b"a: b\r\n" * more + b"\r\n"[:end]).recv(1000)
    assert answer.startswith(b"HTTP/1.1 %d" % status)


@pytest.mark.parametrize("kind", ["line", "name", "value", "headers", "blank lines", "trailer"])
def test_an_endless_head_is_refused(server, connect, kind):
    start, filler = {
        "line": (b"GET /", b"a"),
        "name": (GET, b"a"),
        "value": (GET + b"Cookie: ", b"a"),
        "headers": (GET, b"a: b\r\n"),
        "blank lines": (b"", b"\r\n"),
        "trailer": (post(server, "Transfer-Encoding: chunked") + b"0\r\na: ", b"a"),
    }[kind]
    connection = connect(start)
    with pytest.raises(ConnectionError):
        for _ in range(100):
            connection.sendall(filler * 1_000_000)
    refusal = connection.recv(1000)
    assert refusal.startswith(b"HTTP/1.1 431") and b"at most" in refusal
    assert is_answering(server)


def test_a_head_within_the_limit_is_answered_again_and_again(connect):
    connection = connect(b"")
    for _ in range(3):
        connection.sendall(GET + b"Cookie: " + b"a" * 99_000 + b"\r\n\r\n")
        answer = b""
        while not answer.endswith(b"}}"):
            answer += connection.recv(1000) or pytest.fail(f"Closed after {answer}")
        assert answer.startswith(b"HTTP/1.1 200")


def test_a_thousand_half_sent_requests_make_way_and_then_time_out(server, connect):
    starts = [b"", GET + b"Cookie: ", post(server, "Content-Length: 100000") + b"["]
    flood = [connect(starts[number % 3]) for number in range(1000)]
    assert is_answering(server)
    assert flood[0].recv(1000).startswith(b"HTTP/1.1 503")

    upload = connect(post(server, "Transfer-Encoding: chunked") + b"1\r\n[\r\n")
    sent, readable = [connect(start) for start in starts[1:]], select.poll()
    for connection in sent:
        readable.register(connection, select.POLLIN)

    def drip():
        upload.sendall(b"400\r\n" + b" " * 0x400 + b"\r\n")
        for connection in sent:
            with suppress(ConnectionError):
                connection.sendall(b"1")
        return len(readable.poll(0)) == len(sent)

    eventually(drip, 60)
    assert {connection.recv(12) for connection in sent + flood[-3:]} == {b"HTTP/1.1 408"}
    upload.sendall(b"1\r\n]\r\n0\r\n\r\n")
    assert upload.recv(12) == b"HTTP/1.1 200"


def test_idle_connections_make_way(server, connect):
    for _ in range(OPEN_FILES):
        assert connect(GET + b"\r\n").recv(12) == b"HTTP/1.1 200"
    assert is_answering(server)


def test_large_half_sent_bodies_do_not_add_up(server, connect):
    start = post(server, "Content-Length: 10000000") + b" " * 9_900_000
    flood = [connect(start) for _ in range(120)]
    assert is_answering(server)
    # Those that fit time out, and which they are is chance, since all are as large.
    assert any(b"200,000,000 bytes" in connection.recv(1000) for connection in flood)


def test_requests_whose_answers_nobody_reads_do_not_pile_up(server, connect):
    connection = connect(b"")
    with pytest.raises(ConnectionError):
        for _ in range(100):
            connection.sendall((GET + b"\r\n") * 30_000)
    assert is_answering(server)


@pytest.mark.parametrize("depth", [900, 1_000_000])
def test_deep_json_is_refused_at_a_stated_limit(server, depth):
    response = server.site.post("/v1/clicks", content="[" * depth + "]" * depth)
    assert (response.status_code, "more than 200 deep" in response.text) == (422, True)
