"""A stand-in for an OpenTelemetry collector, written from the specification of OTLP/HTTP, and certificates for it."""

import contextlib
import http.server
import ssl
import struct
import subprocess
import threading
import time
from collections import defaultdict, namedtuple

from harness import PATIENCE_S, wait_for

PROTOBUF = {"Content-Type": "application/x-protobuf"}
Request = namedtuple("Request", "method path headers body time certificate")
Point = namedtuple("Point", "start time value is_gone")


def field(number, data):
    """A string or a message of up to 127 bytes."""
    assert len(data) < 128
    return bytes([number << 3 | 2, len(data)]) + data


def partial_success(rejected, message):
    return field(1, bytes([1 << 3, rejected]) + field(2, message))


def fields_of(message):
    """Each field's values, by its number."""
    rest, fields = iter(message), defaultdict(list)

    def varint(byte):
        return byte if byte < 128 else byte - 128 + (varint(next(rest)) << 7)

    for first in rest:
        number, kind = divmod(varint(first), 8)
        value = 8 if kind == 1 else varint(next(rest))
        fields[number].append(value if kind == 0 else bytes(next(rest) for _ in range(value)))
    return fields


def points_of(body):
    """Each point of an ExportMetricsServiceRequest, by its name and labels as Prometheus writes them."""
    points = {}
    for metric in map(fields_of, fields_of(fields_of(fields_of(body)[1][0])[2][0])[2]):
        for point in map(fields_of, fields_of(*metric[5], *metric[7])[1]):
            labels = ",".join(
                f'{pair[1][0].decode()}="{fields_of(pair[2][0])[1][0].decode()}"' for pair in map(fields_of, point[7])
            )
            start, now = (struct.unpack("<Q", *point[number])[0] if point[number] else None for number in (2, 3))
            key = metric[1][0].decode() + (f"{{{labels}}}" if labels else "")
            assert key not in points
            points[key] = Point(start, now, *struct.unpack("<d", *point[4]), point[8] == [1])
    return points


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        certificate = self.connection.getpeercert() if self.server.tls else None
        request = Request(self.command, self.path, self.headers, body, time.time(), certificate)
        answer = self.server.answer
        self.server.requests.append(request)
        answer = answer(request) if callable(answer) else answer
        if answer is None:
            self.close_connection = True
            return
        status, headers, reply = answer
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(reply)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_POST

    def log_message(self, *_):
        pass


class Collector(http.server.ThreadingHTTPServer):
    """`answer` is a status, headers and a body; or None to hang up; or a function from the request to one of those."""

    ACCEPT = (200, PROTOBUF, b"")

    def __init__(self, answer=ACCEPT, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.answer, self.tls, self.requests, self.connections = answer, tls, [], 0
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def finish_request(self, request, address):
        self.connections += 1
        request.settimeout(PATIENCE_S)
        with contextlib.suppress(OSError):
            if not self.tls:
                super().finish_request(request, address)
                return
            with self.tls.wrap_socket(request, server_side=True) as secured:
                super().finish_request(secured, address)

    def await_requests(self, count):
        wait_for(lambda: len(self.requests) >= count, f"{count} requests")
        return self.requests[:count]

    def await_point(self, key, holds=lambda point: not point.is_gone):
        """Returns the points of the first request in which it does."""

        def look():
            rounds = (points_of(request.body) for request in list(self.requests))
            return next((points for points in rounds if key in points and holds(points[key])), None)

        return wait_for(look, key)


class Certificates:
    """NAME.pem and NAME.key in `folder`, for two CAs and for what the first has signed."""

    def __init__(self, folder):
        self.folder = folder
        for name in ("ca", "other-ca"):
            self.request(name, f"-x509 -out {name}.pem")
        for name, address, days in [("server", 1, 1), ("misnamed", 2, 1), ("expired", 1, -1), ("client", 3, 1)]:
            self.request(name, f"-addext subjectAltName=IP:127.0.0.{address} -out {name}.csr")
            signing = f"-CA ca.pem -CAkey ca.key -days {days} -copy_extensions copy"
            self.openssl(f"x509 -req -in {name}.csr {signing} -out {name}.pem")
        self.openssl("pkey -in client.key -aes128 -passout pass:word -out locked.key")
        self.openssl("x509 -in ca.pem -outform DER -out ca.der")

    def openssl(self, line):
        subprocess.run(["openssl", *line.split()], cwd=self.folder, capture_output=True, timeout=PATIENCE_S, check=True)

    def request(self, name, rest):
        self.openssl(
            f"req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key -subj /CN={name} {rest}"
        )

    def server(self, name="server", clients=ssl.CERT_NONE):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.folder / f"{name}.pem", self.folder / f"{name}.key")
        context.load_verify_locations(self.folder / "ca.pem")
        context.verify_mode = clients
        return context
