"""`citydesk serve` as a real process."""

import os
import signal
import socket
import subprocess
from contextlib import suppress

from projects import CITYDESK
from serving.newsroom import Site, eventually
from serving.postgres import free_port


class Server:
    def __init__(self, project, store=None, workers=1):
        self.project, self.workers, self.port = project, workers, free_port()
        self.location = store or project.store
        self.log = project.root / f"serve-{self.port}.log"
        self.variables = os.environ | {"CITYDESK_STORE": store or ""}

    def start(self):
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*CITYDESK, "serve", f"--port={self.port}", f"--workers={self.workers}"],
                cwd=self.project.root,
                env=self.variables,
                stderr=log,
                stdout=log,
                start_new_session=True,
            )
        eventually(self._is_up, seconds=900)  # it may have to compile first
        self.site = Site(self.project, self.port)

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def _is_up(self):
        assert self.process.poll() is None, self.log.read_text()
        with socket.socket() as probe:
            listening = probe.connect_ex(("127.0.0.1", self.port)) == 0
        return listening and self.log.read_text().count("startup complete") == self.workers
