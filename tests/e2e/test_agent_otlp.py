"""OTLP/HTTP, against a stand-in, OpenTelemetry's schema and the Collector's own receiver."""

import base64
import contextlib
import email.utils
import json
import os
import pty
import select
import socket
import ssl
import subprocess
import termios
import time
from pathlib import Path

import pytest
from agents import Agent
from canned_host import CannedHost, put
from collectors import PROTOBUF, Certificates, Collector, field, partial_success, points_of
from harness import PATIENCE_S, free_port, run, wait_for

# Where scripts/install-clients puts conda-forge's packages.
CLIENTS = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "rackgauge" / "clients"
SENT, DROPPED, QUEUED, REJECTED = (
    f'rackgauge_output_{name}{{output="otlp"}}'
    for name in ("sent_total", "dropped_total", "queued", "rejected_points_total")
)
MUTUAL = "--otlp-ca-cert ca.pem --otlp-client-cert client.pem --otlp-client-key client.key"


@pytest.fixture
def host(tmp_path):
    return CannedHost(tmp_path)


@pytest.fixture
def start(host):
    def agent(url, flags="", only="load", **options):
        return Agent(f"{host.flags} --only {only} --otlp {url} {flags}", env={"no_proxy": "*"}, **options)

    return agent


@pytest.fixture(scope="module")
def pki(tmp_path_factory):
    return Certificates(tmp_path_factory.mktemp("pki"))


def in_turn(*answers):
    left = list(answers)
    return lambda _: left.pop(0) if left else Collector.ACCEPT


def state(source, name):
    return f'rackgauge_source_state{{source="{source}",state="{name}"}}'


def test_rejected_points_are_counted_logged_and_not_sent_again(start):
    answer = (200, PROTOBUF, partial_success(2, b"out of order"))
    with Collector(in_turn(answer, answer, answer)) as collector, start(collector.url) as agent:
        series = agent.await_series(SENT, lambda value: value > 5)
        assert (series[REJECTED], series[DROPPED]) == (6, 0)
        collector.await_point(REJECTED, lambda point: point.value == 6)
        assert agent.err.count("out of order") == 1 and "works again" in agent.err
    assert len({request.body for request in collector.requests}) == len(collector.requests)
    assert collector.connections == 1


@pytest.mark.parametrize(
    ("answer", "logged"),
    [
        ((400, PROTOBUF, field(2, b"bad \x1b[2J\nlabel")), "400: bad ?[2J label\n"),
        ((500, {"Content-Type": "text/plain"}, b"x" * 100_000), f"500: {'x' * 500}...\n"),
        ((200, {"Content-Type": "text/html"}, b"<html><title>Sign in</title></html>"), ": Sign in\n"),
        ((503, PROTOBUF, bytes(4 * 2**20 + 1)), "over the limit"),
        ((302, {"Location": "/login?next=1"}, b""), "/login is not followed"),
        ((303, {"Location": "/other"}, b""), "/other is not followed"),
        ((307, {"Location": "file:///dev/null"}, b""), "not an HTTP or HTTPS URL"),
        ((307, {}, b""), "status 307\n"),
        ((308, {"Location": "/v1/metrics"}, b""), "more than 5 times"),
    ],
    ids=["status", "text", "page", "huge", "302", "303", "file", "nowhere", "loop"],
)
def test_what_is_not_delivered_is_dropped_and_the_log_says_why(start, answer, logged):
    with Collector(answer) as collector, start(collector.url) as agent:
        assert agent.await_series(DROPPED, lambda value: value > 1)[SENT] == 0
        assert agent.err.count(logged) == 1, agent.err
    assert {(request.method, request.path) for request in collector.requests} == {("POST", "/v1/metrics")}


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honoured(start, as_date):
    earliest = []

    def answer(request):
        if earliest:
            return Collector.ACCEPT
        earliest.append(int(request.time + 1.8) if as_date else request.time + 1)
        return 429, {"Retry-After": email.utils.formatdate(earliest[0], usegmt=True) if as_date else 1}, b""

    with Collector(answer) as collector, start(collector.url):
        first, second = collector.await_requests(2)
    assert second.time >= earliest[0] and second.body == first.body


def test_a_hang_up_is_retried_with_the_same_request(start):
    with Collector(in_turn(None)) as collector, start(collector.url) as agent:
        first, second = collector.await_requests(2)
        assert first.body == second.body and agent.await_series(SENT, bool)[DROPPED] == 0


def test_the_queue_is_bounded_and_a_counter_starts_with_what_arrives(start):
    with Collector((503, {}, b"")) as collector, start(collector.url, "--queue 4", "cpu") as agent:
        assert agent.await_series(DROPPED, lambda value: value > 3)[QUEUED] <= 4
        arrived = []
        collector.answer = lambda request: arrived.append(request.body) or Collector.ACCEPT
        wait_for(lambda: len(arrived) > 1, "two rounds")
    first, second = (points_of(body)['rackgauge_host_cpu_seconds_total{mode="user"}'] for body in arrived[:2])
    assert first.start == first.time == second.start < second.time
    boot = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
    assert points_of(arrived[0])['node_cpu_seconds_total{cpu="0",mode="user"}'].start / 1e9 == pytest.approx(
        boot, abs=1
    )


def test_a_textfiles_series_go_out(start, tmp_path):
    put(tmp_path, {"text/a.prom": '# HELP h Sizes\n# TYPE h histogram\nh_bucket{le="+Inf"} 2\nh_sum 3\nodd NaN'})
    with Collector() as collector, start(collector.url, f"--textfile-dir {tmp_path}/text", "textfile"):
        collector.await_point("h_sum")
    assert any(points_of(request.body)['h_bucket{le="+Inf"}'].value == 2 for request in collector.requests[:1])


@pytest.mark.parametrize("status", [301, 307, 308])
def test_a_redirect_keeps_the_post_and_at_home_the_credentials(start, status):
    def answer(request):
        return Collector.ACCEPT if request.path == "/moved" else (status, {"Location": "/moved"}, b"<html>")

    with Collector(answer) as collector:
        with start(collector.url.replace("//", "//me:p%40ss@") + "/?key=hidden", "--otlp-header X-Key=k") as agent:
            assert agent.await_series(SENT, bool)[DROPPED] == 0
            assert "p%40ss" not in agent.err and "hidden" not in agent.err
        first, second = collector.requests[:2]
    assert (first.path, second.path, second.method) == ("/v1/metrics?key=hidden", "/moved", "POST")
    assert second.body == first.body and second.headers["X-Key"] == "k"
    assert second.headers["Authorization"] == f"Basic {base64.b64encode(b'me:p@ss').decode()}"


def test_another_server_gets_the_samples_but_no_credentials(start, pki):
    with (
        Collector(tls=pki.server(clients=ssl.CERT_OPTIONAL)) as other,
        Collector((307, {"Location": other.url}, b""), pki.server(clients=ssl.CERT_REQUIRED)) as first,
        start(first.url.replace("//", "//me:pass@"), f"{MUTUAL} --otlp-header X-Key=k", cwd=pki.folder) as agent,
    ):
        for ours, theirs in zip(first.await_requests(2), other.await_requests(2), strict=True):
            assert ours.certificate and ours.headers["X-Key"] and ours.headers["Authorization"]
            assert (theirs.certificate, theirs.headers["X-Key"], theirs.headers["Authorization"]) == (None,) * 3
            assert (theirs.body, theirs.headers["Content-Type"]) == (ours.body, "application/x-protobuf")
        other.answer = (401, {}, b"")
        agent.await_text("401 .*gets no headers")


def test_a_redirect_out_of_tls_is_not_followed(start, pki):
    with (
        Collector() as plain,
        Collector((308, {"Location": plain.url}, b""), pki.server()) as secure,
        start(secure.url, "--otlp-ca-cert ca.pem", cwd=pki.folder) as agent,
    ):
        assert agent.await_series(DROPPED, bool)[SENT] == 0 and "not encrypted" in agent.err
    assert plain.connections == 0


def test_a_token_that_the_collector_quotes_stays_out_of_the_log(start):
    with (
        Collector(lambda request: (401, {}, f"refused {request.headers['Authorization']}".encode())) as collector,
        start(collector.url, "--otlp-header 'Authorization=Bearer abcdefgh'") as agent,
    ):
        agent.await_text(r"401: refused Bearer \*\*\*\n")


def test_a_key_in_the_query_stays_out_of_the_log(start):
    with (
        Collector(lambda request: (404, {}, f"no {request.path}".encode())) as collector,
        start(f"{collector.url}/otlp?a=1&key=abcdefgh") as agent,
    ):
        agent.await_text(r"404: no /otlp\?a=1&key=\*\*\*\n")


def test_mutual_tls_from_the_config_file_with_files_from_windows(start, pki, tmp_path):
    for name, parts in {"ca": ["ca.pem"], "both": ["client.pem", "client.key"]}.items():
        text = "".join((pki.folder / part).read_text() for part in parts)
        (tmp_path / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    put(tmp_path, {"agent.toml": f'otlp-ca-cert = "{tmp_path}/ca"\notlp-client-cert = "{tmp_path}/both"'})
    with Collector(tls=pki.server(clients=ssl.CERT_REQUIRED)) as collector:
        with start(collector.url, f"--config {tmp_path}/agent.toml") as agent:
            agent.await_series(SENT, bool)
        assert collector.requests[0].certificate["subject"] == ((("commonName", "client"),),)


@pytest.mark.parametrize(
    ("server", "flags", "cause"),
    [
        ("server", "", "self.signed"),
        ("server", "--otlp-ca-cert other-ca.pem", "self.signed"),
        ("expired", MUTUAL, "expired"),
        ("misnamed", MUTUAL, "subject name"),
        ("server", "--otlp-ca-cert ca.pem", "client certificate"),
    ],
)
def test_a_failed_handshake_names_its_cause_and_loses_nothing(start, pki, server, flags, cause):
    with (
        Collector(tls=pki.server(server, ssl.CERT_REQUIRED)) as collector,
        start(collector.url, flags, cwd=pki.folder) as agent,
    ):
        agent.await_text(f"otlp: .*{cause}")
        series = agent.scrape()
    assert (series[SENT], series[DROPPED], collector.requests) == (0, 0, [])


def test_a_renewed_ca_needs_no_restart(start, pki, tmp_path):
    put(tmp_path, {"ca": (pki.folder / "other-ca.pem").read_text()})
    with Collector(tls=pki.server()) as collector, start(collector.url, f"--otlp-ca-cert {tmp_path}/ca") as agent:
        agent.await_text("otlp: .*self.signed")
        put(tmp_path, {"ca": (pki.folder / "ca.pem").read_text()})
        assert agent.await_series(SENT, bool)[DROPPED] == 0


@pytest.mark.parametrize(
    ("scheme", "flags", "cause"),
    [
        ("https", "--otlp-ca-cert missing", "--otlp-ca-cert: 'missing' cannot be read"),
        ("https", "--otlp-ca-cert .", "not a regular file"),
        ("https", "--otlp-ca-cert ca.der", "no certificate in PEM"),
        ("https", "--otlp-ca-cert damaged.pem", "damaged certificate"),
        ("https", "--otlp-client-cert client.pem", "add --otlp-client-key"),
        ("https", "--otlp-client-key client.key", "add --otlp-client-cert"),
        ("https", "--otlp-client-cert client.pem --otlp-client-key client.pem", "no private key in PEM"),
        ("https", "--otlp-client-cert client.pem --otlp-client-key locked.key", "has a passphrase"),
        ("https", "--otlp-client-cert client.pem --otlp-client-key server.key", "cannot be used"),
        ("https", "--otlp-client-cert damaged.pem --otlp-client-key client.key", "cannot be used"),
        ("http", "--otlp-ca-cert ca.pem", "https://"),
        ("grpc", "", "is not a URL"),
    ],
)
def test_unfit_settings_are_refused_at_the_start(pki, tmp_path, scheme, flags, cause):
    lines = (pki.folder / "client.pem").read_text().splitlines()
    put(pki.folder, {"damaged.pem": "\n".join(lines[:2] + lines[3:])})
    with Collector() as collector:
        url = f"{scheme}://me:hidden@127.0.0.1:{collector.server_port}"
        error = run(f"agent --otlp {url} {flags} --record {tmp_path}/run.jsonl", 2, cwd=pki.folder).err
    assert cause in error and "hidden" not in error
    assert collector.connections == 0 and not list(tmp_path.iterdir())


def test_health_goes_out_as_on_the_page_and_a_failed_sources_series_end(start, host):
    with Collector() as collector, start(collector.url, "--record /dev/null", "load,ub") as agent:
        points = collector.await_point(state("ub", "absent"))
        assert points.keys() == agent.scrape().keys() and points["node_load1"].value == 0.25
        put(host.proc, {"loadavg": "broken"})
        points = collector.await_point(state("load", "failed"))
        assert (
            points[state("load", "failed")].value == points['rackgauge_source_errors_total{source="load"}'].value == 1
        )
        assert points[state("load", "ok")].is_gone and points["node_load1"].is_gone
        collector.await_requests(len(collector.requests) + 2)
    assert all(points_of(request.body) for request in collector.requests)


def test_health_goes_on_while_the_only_source_hangs(start, host):
    (host.proc / "loadavg").unlink()
    os.mkfifo(host.proc / "loadavg")
    with Collector() as collector, start(collector.url):
        key = state("load", "stale")
        first = collector.await_point(key)[key]
        again = collector.await_point(key, lambda point: point.time > first.time)
    # Before the read is interrupted and times out again.
    assert again['rackgauge_source_errors_total{source="load"}'].value == 1


DECODE = """
import sys
from google.protobuf.json_format import MessageToJson
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2 as service
print(MessageToJson(getattr(service, sys.argv[1]).FromString(sys.stdin.buffer.read())))
"""


def by_the_schema(kind, message):
    words = [CLIENTS / "opentelemetry-proto/bin/python", "-c", DECODE, f"ExportMetricsService{kind}"]
    return json.loads(subprocess.check_output(words, input=message, timeout=PATIENCE_S))


@pytest.mark.clients
def test_opentelemetrys_schema_reads_our_request_and_the_stand_ins_answer(start, host):
    answer = by_the_schema("Response", partial_success(2, b"why"))
    assert answer == {"partialSuccess": {"rejectedDataPoints": "2", "errorMessage": "why"}}
    with Collector() as collector, start(collector.url, only="cpu,load,memory"):
        collector.await_point("node_load5")
        put(host.proc, {"loadavg": "broken"})
        collector.await_point(state("load", "failed"))
    request = next(each for each in collector.requests if state("load", "failed") in points_of(each.body))
    assert (request.path, request.headers["Content-Type"]) == ("/v1/metrics", "application/x-protobuf")
    assert request.headers["User-Agent"].startswith("rackgauge/")
    [resource] = by_the_schema("Request", request.body)["resourceMetrics"]
    metrics = {metric["name"]: metric for metric in resource["scopeMetrics"][0]["metrics"]}
    assert metrics["node_load5"]["gauge"]["dataPoints"][0]["flags"] == 1 and "metadata" not in metrics["node_load5"]
    untyped = metrics["node_vmstat_pgfault"]
    assert "gauge" in untyped and untyped["metadata"] == [
        {"key": "prometheus.type", "value": {"stringValue": "unknown"}}
    ]
    seconds = metrics["node_cpu_seconds_total"]["sum"]
    assert (seconds["aggregationTemporality"], seconds["isMonotonic"]) == ("AGGREGATION_TEMPORALITY_CUMULATIVE", True)
    point = seconds["dataPoints"][0]
    assert {pair["key"]: pair["value"]["stringValue"] for pair in point["attributes"]} == {"cpu": "0", "mode": "user"}
    assert point["asDouble"] == 1.01 and 0 < int(point["startTimeUnixNano"]) < int(point["timeUnixNano"])
    assert abs(int(point["timeUnixNano"]) / 1e9 - time.time()) < PATIENCE_S


class OtelTui(contextlib.ExitStack):
    """A build of the OpenTelemetry Collector that shows what its OTLP receiver gets, on a terminal."""

    def __init__(self, token):
        super().__init__()
        self.http, self.grpc, self.screen = free_port(), free_port(), b""
        self.terminal, theirs = pty.openpty()
        self.callback(os.close, self.terminal)
        self.callback(os.close, theirs)
        termios.tcsetwinsize(theirs, (60, 240))
        flags = f"--host 127.0.0.1 --http {self.http} --grpc {self.grpc} --disable-internal-metrics"
        words = ["setsid", "--ctty", CLIENTS / "otel-tui/bin/otel-tui", *flags.split()]
        environment = os.environ | {"TERM": "xterm", "AUTH_TOKEN": token}
        process = self.enter_context(subprocess.Popen(words, stdin=theirs, stdout=theirs, env=environment))
        self.callback(process.kill)

    def await_shown(self, text):
        def look():
            while select.select([self.terminal], [], [], 0)[0]:
                self.screen += os.read(self.terminal, 65536)
            return text.encode() in self.screen

        wait_for(look, text)

    def is_listening(self):
        with socket.socket() as link:
            return link.connect_ex(("127.0.0.1", self.http)) == 0


@pytest.mark.clients
def test_the_collectors_own_receiver_takes_our_requests_and_its_refusals_are_read(start):
    with OtelTui("let-me-in") as collector:
        collector.await_shown("Traces")
        wait_for(collector.is_listening, "the receiver")
        url, right = f"http://127.0.0.1:{collector.http}", "--otlp-header 'Authorization=Bearer let-me-in'"
        with start(url, right, interval="1h"):
            os.write(collector.terminal, b"\t")
            collector.await_shown("node_load15")
            collector.await_shown("rackgauge_source_state")
        with start(url, right, "load,cpu,memory,tcp,rdma,amdgpu,ub") as agent:
            series = agent.await_series(SENT, lambda value: value > 2)
            assert (series[DROPPED], series[REJECTED]) == (0, 0) and "otlp:" not in agent.err
        for address, flags, logged in [
            (url, "", "status 401: missing or empty authorization header"),
            (f"{url}/wrong", right, "status 404: 404 page not found"),
            (f"http://127.0.0.1:{collector.grpc}", right, "gRPC's port"),
        ]:
            with start(address, flags) as agent:
                agent.await_text(logged)
                assert agent.scrape()[SENT] == 0
