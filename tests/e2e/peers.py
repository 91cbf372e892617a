"""Runs the other programs that the agent is tested against."""

import contextlib
import os
import subprocess
from pathlib import Path

from agents import fetch
from harness import PATIENCE_S, free_port, wait_for

ROOT = Path(__file__).resolve().parents[2]
# Where scripts/install-clients puts conda-forge's packages.
CLIENTS = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "rackgauge" / "clients"


@contextlib.contextmanager
def started(*words, **options):
    with subprocess.Popen(words, **{"stderr": subprocess.DEVNULL} | options) as process:
        try:
            yield process
        finally:
            process.kill()


def await_page(url):
    def look():
        with contextlib.suppress(OSError):
            return fetch(url)

    return wait_for(look, url)


def node_exporter(*flags):
    address = f"127.0.0.1:{free_port()}"
    with started("prometheus-node-exporter", f"--web.listen-address={address}", *flags):
        return await_page(f"http://{address}/metrics")


def output_of(*words, **options):
    done = subprocess.run(words, capture_output=True, text=True, timeout=PATIENCE_S, check=False, **options)
    return done.returncode, done.stdout + done.stderr
