"""/metrics, for clients that do and do not take gzip."""

import contextlib
import gzip
import http.client

import pytest
from agents import Agent
from canned_host import CannedHost
from harness import PATIENCE_S


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    """All on one connection, so that a wrong length or a stray body breaks the next answer."""
    with (
        Agent(CannedHost(tmp_path_factory.mktemp("host")).flags, interval="1h") as agent,
        contextlib.closing(http.client.HTTPConnection("127.0.0.1", agent.port, timeout=PATIENCE_S)) as link,
    ):
        agent.await_series('rackgauge_source_samples_total{source="check"}', bool)

        def answer(encodings, method="GET", path="/metrics"):
            link.putrequest(method, path, skip_accept_encoding=True)
            for line in encodings:
                link.putheader("accept-encoding", line)
            link.endheaders()
            reply = link.getresponse()
            return reply.headers["Content-Encoding"], reply.headers["Vary"], reply.read()

        yield answer


@pytest.mark.parametrize("encodings", [["gzip"], ["zstd", "br, gzip;q=0.5"], ["*"]])
def test_gzip_holds_the_same_page(ask, encodings):
    assert ask(encodings, "HEAD") == ("gzip", "Accept-Encoding", b"")
    encoding, vary, packed = ask(encodings)
    plain = ask([])[2]
    assert (encoding, vary) == ("gzip", "Accept-Encoding")
    assert gzip.decompress(packed) == plain and len(packed) < len(plain) / 3


@pytest.mark.parametrize("encodings", [[], [""], ["identity"], ["gzip;q=0"], ["gzip;q=0.5", "identity"]])
def test_plain_text_for_those_who_prefer_it(ask, encodings):
    assert ask(encodings, "HEAD") == (None, "Accept-Encoding", b"")
    encoding, vary, page = ask(encodings)
    assert (encoding, vary) == (None, "Accept-Encoding") and page.startswith(b"# HELP ")


def test_other_pages_are_plain(ask):
    encoding, _, page = ask(["gzip"], path="/")
    assert encoding is None and b"/metrics" in page
