"""Headless Chromium, driven through its DevTools protocol over a pipe. It can reach nothing but 127.0.0.1."""

import contextlib
import json
import os
import select
import signal
import subprocess
import time

from harness import PATIENCE_S

FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--no-sandbox",  # CI runs as root, which Chromium's sandbox refuses.
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]

# For each canvas: its title, how many of its pixels have a hue or are dark, and what Chart.js made of it.
# Inside a chart's axes, the grid is too pale to count.
CHARTS = """[...document.querySelectorAll("canvas")].map((canvas) => {
  const chart = window.Chart?.getChart(canvas);
  const { left = 0, top = 0, width, height } = chart?.chartArea ?? canvas;
  const { data } = canvas.getContext("2d").getImageData(left - 2, top - 2, width + 4, height + 4);
  let ink = 0;
  for (let at = 0; at < data.length; at += 4) ink += data[at + 3] > 128 && Math.min(...data.slice(at, at + 3)) < 180;
  const axis = ({ type, options, min, max }) => ({ type, title: options.title.text, min, max });
  return {
    title: canvas.getAttribute("aria-label"),
    ink,
    axes: chart ? { x: axis(chart.scales.x), y: axis(chart.scales.y) } : {},
    lines: chart?.data.datasets.map(({ label }) => label),
  };
})"""


class Browser:
    def __init__(self, profile):
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 >/dev/null', "sh", *FLAGS, f"--user-data-dir={profile}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )
        self.received, self.calls, self.events, self.session = b"", 0, [], {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.resize(1280, 900)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate(timeout=PATIENCE_S)

    def receive(self):
        deadline = time.monotonic() + PATIENCE_S
        while b"\0" not in self.received:
            assert select.select([self.process.stdout], [], [], max(deadline - time.monotonic(), 0))[0], "no answer"
            piece = self.process.stdout.read(1 << 20)
            assert piece, "Chromium ended"
            self.received += piece
        text, _, self.received = self.received.partition(b"\0")
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method, **params):
        self.calls += 1
        request = {"id": self.calls, "method": method, "params": params} | self.session
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        while (message := self.receive()).get("id") != self.calls:
            pass
        assert "error" not in message, message
        return message["result"]

    def resize(self, width, height):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)

    def emulate(self, media="", scheme="light"):
        self.call(
            "Emulation.setEmulatedMedia", media=media, features=[{"name": "prefers-color-scheme", "value": scheme}]
        )
        self.settle()

    def evaluate(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def settle(self):
        self.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")

    def open(self, path, fragment=""):
        self.events, self.url = [], path.as_uri()
        self.call("Page.navigate", url=self.url + fragment)
        while not self.seen("Page.loadEventFired"):
            self.receive()
        self.settle()
        return self

    def mouse(self, kind, x, y):
        self.call(
            "Input.dispatchMouseEvent", type=kind, x=x, y=y, button="none" if "Moved" in kind else "left", clickCount=1
        )
        self.settle()

    def seen(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    @property
    def errors(self):
        logged = [each["entry"] for each in self.seen("Log.entryAdded") if each["entry"]["level"] == "error"]
        return logged + self.seen("Runtime.exceptionThrown") + self.seen("Runtime.consoleAPICalled")

    @property
    def requests(self):
        urls = [each["request"]["url"] for each in self.seen("Network.requestWillBeSent")]
        return [url for url in urls if url != self.url]

    @property
    def charts(self):
        return self.evaluate(CHARTS)

    @property
    def text(self):
        return self.evaluate("document.body.innerText")
