"""One server for many clients, some of which are not clients at all."""

import contextlib
import hashlib
import hmac
import json
import socket
import struct

import pytest
from harness import BRIEF, CPUS, PATIENCE_S, Process, Server, bench, free_port, run
from relay import Relay


class RawClient:
    """The control protocol as docs/reference/protocol.md gives it."""

    def __init__(self, server):
        self.socket = socket.create_connection(("127.0.0.1", server.port), PATIENCE_S)
        self.challenge = self.receive()

    def send(self, **message):
        body = json.dumps(message).encode()
        self.socket.sendall(b"RKGG" + struct.pack(">I", len(body)) + body)
        return self.receive()

    def receive(self):
        with self.socket.makefile("rb", buffering=0) as stream:
            _, length = struct.unpack(">4sI", stream.read(8))
            return json.loads(stream.read(length))

    def greet(self, version=3):
        proof = hmac.new(b"", f"rackgauge client\n{self.challenge['nonce']}\nn".encode(), hashlib.sha256).hexdigest()
        return self.send(type="hello", version=version, nonce="n", proof=proof)


def test_clients_together_and_of_different_kinds(server):
    lines = ["--op send --size 4K --depth 8", "--transport shm --threads 2", "--op faa"]
    with contextlib.ExitStack() as stack:
        clients = [
            stack.enter_context(Process(f"bench {server.address} {line} --qps 1k --iters 1k --verify --json -"))
            for line in lines
        ]
        steps = [client.finish().json["steps"][0] for client in clients]
    assert [step["peer_ops"] for step in steps] == [1000, 2000, 1000]
    assert max(step["start_unix_ns"] for step in steps) - min(step["start_unix_ns"] for step in steps) < 1e9


@pytest.mark.lengthy
def test_a_hundred_runs_on_one_port_without_a_pause():
    port = free_port()
    for _ in range(100):
        assert bench(f"--transport tcp --port {port} --iters 1 --warmup 0")["steps"][0]["ops"] == 1


@pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
@pytest.mark.parametrize("pin", ["", f"--cpus {CPUS[0]}", f"--cpus {CPUS[-1]}"])
def test_ends_started_separately_take_different_cpus(server, pin):
    [step] = bench(f"{server.address} {pin} {BRIEF}")["steps"]
    assert step["workers"][0]["cpu"] != step["workers"][0]["peer_cpu"]
    assert "oversubscribed" not in step["flags"]


def test_the_server_keeps_to_its_cpus():
    with Server(f"--cpus {CPUS[0]}") as server:
        [step] = bench(f"{server.address} --threads 2 {BRIEF}")["steps"]
    assert [worker["peer_cpu"] for worker in step["workers"]] == [CPUS[0]] * 2
    assert "oversubscribed" in step["flags"]


@pytest.mark.parametrize("address", ["0.0.0.0", "::"])
def test_it_will_not_listen_beyond_loopback_unprotected(address):
    assert "--token-file" in run(f"serve --listen {address} --port 0", 2).err


def test_a_port_in_use_is_named(server):
    assert f"{server.address}: Address already in use" in run(f"serve --port {server.port}", 1).err


def test_the_token_never_crosses_the_wire(token):
    wire = []

    def record(_connection, _to_server, _offset, chunk):
        wire.append(chunk)
        return chunk

    with Server(f"--token-file {token}") as server, Relay(server.port, record) as relay:
        bench(f"{relay.address} --token-file {token} --iters 5 --warmup 0")
        assert b"horse" not in b"".join(wire)
        assert b"horse".hex().encode() not in b"".join(wire)
        [hello] = [json.loads(chunk[8:]) for chunk in wire if b'"hello"' in chunk]
        assert RawClient(server).send(**hello)["cause"] == "the token is wrong"


def test_tokens_must_agree(server, token, tmp_path):
    (tmp_path / "other").write_text("other")
    with Server(f"--token-file {token}") as guarded:
        assert "requires a token" in run(f"bench {guarded.address}", 1).err
        guarded.await_text("the client gave up: .*requires a token")
        assert "the token is wrong" in run(f"bench {guarded.address} --token-file {tmp_path}/other", 1).err
    assert "has no token" in run(f"bench {server.address} --token-file {token}", 1).err


def test_a_data_connection_must_belong_to_a_run(server):
    client = RawClient(server)
    known_run = client.greet()["run"]
    for run_id in ("unknown", known_run):
        assert RawClient(server).send(type="join", run=run_id, proof="guess")["type"] == "failure"


def test_another_protocol_version_is_named(server):
    assert "version 99" in RawClient(server).greet(version=99)["cause"]


def test_a_client_of_version_1_is_told_to_upgrade(server):
    client = RawClient(server)
    # That client stops at the challenge's version, so the challenge must keep the keys and types that it reads.
    kinds = {key: type(value) for key, value in client.challenge.items()}
    assert kinds == {"type": str, "version": int, "nonce": str, "needs_token": bool}
    assert client.challenge["version"] == 3
    failure = client.greet(version=1)
    assert "upgrade the client" in failure["hint"]
    assert failure["code"] == 0


def test_a_server_of_version_1_is_to_be_upgraded():
    challenge = b'{"needs_token":false,"nonce":"ab","type":"challenge","version":1}'
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        Process(f"bench 127.0.0.1:{listener.getsockname()[1]} --timeout 50") as client,
    ):
        listener.settimeout(PATIENCE_S)
        with listener.accept()[0] as old:
            old.sendall(b"RKGG" + struct.pack(">I", len(challenge)) + challenge)
            assert "upgrade the server" in client.finish(1).err
            assert "version 1" in json.loads(old.recv(4096)[8:])["cause"]


@pytest.mark.parametrize(
    ("excess", "flag"),
    [
        ({"--threads": "100000"}, "--threads"),
        ({"--size": "1024G"}, "--size"),
        ({"--depth": "1073741824"}, "--depth"),
        ({"--depth": "65536", "--size": "64M"}, "in flight"),
        ({"--token-file": "token"}, "takes no option '--token-file'"),
    ],
)
def test_the_server_checks_the_limits_itself(server, excess, flag):
    sound = {"--transport": "tcp", "--op": "echo", "--size": "1", "--threads": "1", "--depth": "1", "--timeout": "1s"}
    client = RawClient(server)
    client.greet()
    assert flag in client.send(type="configure", workload=sound | excess, cpus=None)["cause"]


def test_junk_and_silence_cost_other_clients_nothing():
    with Server("--timeout 1h") as server:
        silent = [RawClient(server) for _ in range(300)]
        silent[-1].socket.sendall(b"RKGG\0\0")
        for junk, complaint in ((b"GET ", "does not speak"), (b"RKGG\x7f\xff\xff\xff", "over the limit")):
            client = RawClient(server)
            client.socket.sendall(junk)
            assert complaint in client.receive()["cause"]
        assert bench(f"{server.address} --threads 2 {BRIEF}")["status"] == "ok"


def test_a_silent_connection_is_dropped():
    with Server("--timeout 0.2") as server:
        assert "no greeting" in RawClient(server).receive()["cause"]
