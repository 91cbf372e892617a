"""A server and an agent stay the same size, however long they run and however their clients end."""

import random
import re
import socket
import time
from collections import Counter, namedtuple
from pathlib import Path

import pytest
from agents import Agent, Kineto, call, connect, framed, series_of
from fabric import standin
from harness import Process, Server, bench, wait_for

pytestmark = pytest.mark.soak

Held = namedtuple("Held", "threads descriptors mappings kilobytes")
LINKS = ["--transport shm", "--transport tcp", "--transport urma --device standin0"]


def held(pid):
    process = Path(f"/proc/{pid}")
    status = (process / "status").read_text()
    threads, kilobytes = (int(re.search(rf"{key}:\s+(\d+)", status).group(1)) for key in ("Threads", "RssAnon"))
    return Held(threads, len(list((process / "fd").iterdir())), (process / "maps").read_text().count("\n"), kilobytes)


def settled(pid, idle):
    def look():
        now = held(pid)
        return now.threads <= idle.threads and now.descriptors <= idle.descriptors and now

    return wait_for(look, f"its threads and descriptors to return to {idle}")


def assert_flat(early, late, kilobytes):
    print(f"\nearly: {early}\nlate:  {late}")
    assert late.kilobytes < early.kilobytes + kilobytes
    # The allocator's arenas and the cache of stacks grow with the most threads at once, and not with the runs.
    assert late.mappings < early.mappings + 64


def test_a_thousand_clients_killed_at_random_moments():
    choices = random.Random(1)

    def client():
        work = choices.choice(["--op echo", "--op send --depth 16", "--op read --size 4K", "--op cas"])
        line = f"{choices.choice(LINKS)} {work} --threads 2 --warmup 10ms --duration 20ms --wait sleep"
        return Process(f"bench {server.address} {line}", env=standin())

    def kill_clients(count):
        for _ in range(count):
            with client():
                time.sleep(choices.uniform(0, 1.3 * lifetime))
        return settled(server.pid, idle)

    with Server(env=standin()) as server:
        idle = held(server.pid)
        start = time.monotonic()
        for _ in range(20):
            with client() as whole:
                whole.finish()
        lifetime = (time.monotonic() - start) / 20
        early, late = kill_clients(300), kill_clients(700)
        phases = Counter(re.findall(r"failed during ([^:]+):", server.err))
        print(f"\nlost during: {dict(phases)}")
        assert len(phases) >= 2 and phases.total() > 100
        assert_flat(early, late, 1500)
        assert bench(f"{server.address} --iters 10")["status"] == "ok"


def test_ten_thousand_scrapes_among_other_callers(tmp_path):
    def scrape(count):
        for number in range(count):
            text = agent.text()
            if number % 10 == 0:
                assert series_of(text)["node_memory_MemTotal_bytes"] > 0
                assert job.poll() == {} and call(agent.dyno_port, fn="getStatus") == {"status": 1}
                # And two that leave without reading.
                with connect(agent.port) as page, connect(agent.socket) as history:
                    page.sendall(b"GET /metrics HTTP/1.1\r\nHost: a\r\n\r\n")
                    history.sendall(framed(fn="history", from_unix_ns=0, to_unix_ns=2**62, sources=[]))
                    history.shutdown(socket.SHUT_RDWR)
        return held(agent.pid)

    # A small history, so that it is full before the first look.
    with Agent(f"--dyno-port 0 --history 128K --record {tmp_path}/run.jsonl", interval="100ms") as agent:
        job = Kineto(agent.kineto_dir)
        agent.await_series('rackgauge_source_samples_total{source="cpu"}', lambda value: value > 100)
        early = scrape(1000)
        scrape(9000)
        # A source that was slow once keeps a thread of its own.
        sources = agent.text().count("\nrackgauge_source_samples_total{")
        assert_flat(early, settled(agent.pid, early._replace(threads=sources + 3)), 300)
