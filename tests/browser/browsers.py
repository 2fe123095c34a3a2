"""Real browsers that can reach only loopback, and do not call themselves robots."""

import json
import os
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress

import pytest
from manual import ROOT
from serving.live_site import AGENT
from web_site import WebSite

AXE = ROOT / "node_modules/axe-core/axe.min.js"
CHROMIUM_OPTIONS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-proxy-server",
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    f"--user-agent={AGENT}",
]


def program(name):
    return shutil.which(name) or pytest.skip(f"Install {name}: see .ci/browsers.")


@contextmanager
def started(*command, home):
    """With its children, and with all that it writes under `home`."""
    home.mkdir(exist_ok=True)
    environment = {"PATH": os.environ["PATH"], "HOME": str(home)}
    with (home / "log").open("w") as log:
        process = subprocess.Popen(
            command, env=environment, stdout=log, stderr=log, start_new_session=True
        )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def chromium_alone(url, home):
    """Under Playwright it would not prerender, nor use its back-forward cache."""
    options = "--headless", "--no-sandbox", "--no-first-run", "--disable-dev-shm-usage"
    profile = f"--user-data-dir={home}/profile"
    return started(program("chromium"), *options, *CHROMIUM_OPTIONS, profile, url, home=home)


@contextmanager
def firefox(url, home):
    """Playwright cannot drive Debian's. All but loopback goes to a proxy that passes on nothing."""
    (profile := home / "profile").mkdir(parents=True)
    with WebSite() as proxy:
        settings = {"network.proxy.type": 1, "network.proxy.failover_direct": False}
        settings |= {"network.proxy.allow_bypass": False, "network.dns.disabled": True}
        settings |= {"network.connectivity-service.enabled": False}
        for scheme in ("http", "ssl"):
            settings[f"network.proxy.{scheme}"] = "127.0.0.1"
            settings[f"network.proxy.{scheme}_port"] = proxy.server_port
        lines = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in settings.items())
        (profile / "user.js").write_text("".join(lines))
        with started(program("firefox-esr"), "--headless", "--profile", profile, url, home=home):
            yield
