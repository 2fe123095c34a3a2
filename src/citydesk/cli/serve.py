"""citydesk serve"""

import click

from citydesk.serving.port import reserve_port


@click.command()
@click.option("--host", default="127.0.0.1", help="The address to listen on.")
@click.option("--port", default=8000, type=click.IntRange(0, 65535), help="0 takes a free one.")
@click.option(
    "--workers",
    default=1,
    type=click.IntRange(1),
    help="Processes. Each holds a copy of the model and uses one core.",
)
def command(host: str, port: int, workers: int) -> None:
    """Serve the box, the editors' desk and the HTTP calls.

    The champion answers, or the starter until there is one. It follows every click and article,
    editorial.yaml, and the registry. With serving.retrain, it starts each run itself.

    Editors log in at /desk, with the password in CITYDESK_PASSWORD or .citydesk/password. Calls
    under /v1 need the token in CITYDESK_TOKEN or .citydesk/token. /docs lists them.

    \b
    Example:
      citydesk serve --port 8000
      curl -H "Authorization: Bearer $(cat .citydesk/token)" \\
        "http://127.0.0.1:8000/v1/recommendations?reader_id=r7&k=5"
    """
    with reserve_port(host, port) as reservation:
        from citydesk.serving.server import serve

        serve(host, port, workers, reservation)
