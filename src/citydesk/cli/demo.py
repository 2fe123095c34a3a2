"""citydesk demo"""

import os
import shlex
import signal
import tempfile
from contextlib import ExitStack
from pathlib import Path
from threading import Event

import click

from citydesk.errors import CitydeskError
from citydesk.serving.port import listen

HOST = "127.0.0.1"
# They name a real site's store and registry, which made-up readers must stay out of.
REAL_SITE = (
    *("CITYDESK_STORE", "CITYDESK_TOKEN", "CITYDESK_PASSWORD"),
    *("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI"),
)
READY = """
A made-up newspaper, with the box on its pages:  {address}/
An A/B test on its simulated readers:            {address}/test
The editors' desk:                               {address}/desk
Its password:                                    {password}

Its project is {fate}. In another terminal, try:
  {commands}
  citydesk ab show demo
  citydesk stats

Ctrl-C ends the demo."""


@click.command("demo")
@click.argument("folder", required=False, type=click.Path(path_type=Path))
@click.option("--port", default=0, type=click.IntRange(0, 65535), help="0 takes a free one.")
def command(folder: Path | None, port: int) -> None:
    """Show the box and the editors' desk on a made-up newspaper.

    Simulated readers use the box, in an A/B test. The site is open to this machine alone. Its
    project is temporary, unless you name a new FOLDER to keep it in.

    \b
    Example:
      citydesk demo
      citydesk demo my-demo --port 8080
    """
    unset = [name for name in REAL_SITE if os.environ.pop(name, None)]
    with ExitStack() as stack:
        is_serving = Event()
        _end_on_signals(stack, is_serving)
        listener = stack.enter_context(listen(HOST, port))
        address = f"http://{HOST}:{listener.getsockname()[1]}"
        root = _empty_folder(folder, stack)
        commands = [f"cd {shlex.quote(str(root))}", *(f"unset {name}" for name in unset)]

        def announce(password: str) -> None:
            is_serving.set()
            fate = "kept" if folder else "temporary"
            lines = "\n  ".join(commands)
            click.echo(READY.format(address=address, password=password, fate=fate, commands=lines))

        click.echo("Starting. The first time, compiling takes up to a minute.")
        from citydesk.demo.server import serve

        serve(root, listener, address, announce)


def _end_on_signals(stack: ExitStack, is_serving: Event) -> None:
    """Uvicorn takes them over while it serves, and raises them again once it has stopped."""

    def end(*_: object) -> None:
        if not is_serving.is_set():  # an import or the compiler may swallow an exception
            stack.close()
            os._exit(0)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, end)
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))


def _empty_folder(folder: Path | None, stack: ExitStack) -> Path:
    if folder is None:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="citydesk-demo-")))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise CitydeskError(f"{folder} is not empty. Name a new folder, or none.")
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise CitydeskError(f"{folder} cannot be used ({error.strerror}). Name another.") from None
    return folder.resolve()
