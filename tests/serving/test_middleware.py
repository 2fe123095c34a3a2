"""The token check and the timing, on a real server with routes that someone added later."""

import socket

import httpx
import pytest
from fastapi import APIRouter
from fastapi.responses import PlainTextResponse
from serving.newsroom import running

from citydesk.serving.app import create_app

TOKEN = {"Authorization": "Bearer secret"}
ADDED = [
    ("GET", "/added"),
    ("GET", "/included/added"),
    ("GET", "/plain"),
    ("GET", "/mounted/page"),
    ("GET", "/docs/added"),
    ("GET", "/metrics-by-reader"),
    ("POST", "/healthz"),
]


@pytest.fixture(scope="module")
def client():
    async def added():
        return "added"

    app, router = create_app(None, "secret"), APIRouter(prefix="/included")
    for path in ("/added", "/docs/added", "/metrics-by-reader"):
        app.get(path)(added)
    app.post("/healthz")(added)
    router.get("/added")(added)
    app.include_router(router)
    app.add_route("/plain", lambda _: PlainTextResponse("added"))
    app.mount("/mounted", PlainTextResponse("added"))
    with (
        running(app) as port,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client,
    ):
        yield client


@pytest.mark.parametrize(("method", "path"), ADDED)
def test_a_route_that_nobody_listed_as_open_needs_the_token(client, method, path):
    refused = client.request(method, path)
    assert (refused.status_code, refused.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert "added" in client.request(method, path, headers=TOKEN).raise_for_status().text


@pytest.mark.parametrize("method", ["GET", "HEAD"])
@pytest.mark.parametrize(
    "path", ["/metrics", "/docs", "/docs/", "/openapi.json", "/static-offline-docs/swagger-ui.css"]
)
def test_what_is_listed_as_open_needs_none(client, method, path):
    assert client.request(method, path, follow_redirects=True).status_code == 200


def test_the_token_is_checked_without_waiting_for_the_body(client):
    with socket.create_connection(("127.0.0.1", client.base_url.port), timeout=30) as connection:
        connection.sendall(b"POST /v1/clicks HTTP/1.1\r\nHost: x\r\nContent-Length: 100\r\n\r\n")
        assert connection.recv(1024).startswith(b"HTTP/1.1 401")


def test_requests_are_timed_by_the_route_s_name_and_never_by_the_path(client):
    client.delete("/v1/readers/private")
    client.delete("/v1/readers/private%00", headers=TOKEN)
    metrics = client.get("/metrics").text
    assert 'citydesk_request_seconds_count{call="other",status="401"}' in metrics
    assert 'citydesk_request_seconds_count{call="erase",status="422"}' in metrics
    assert "private" not in metrics
