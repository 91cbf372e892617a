"""Pages in headless Chromium. The last tests spoil a page, to show that each check can fail."""

import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from browser import Browser
from harness import bench
from pages import HOSTILE, MIB, mesh, quiet_sweep, report, sample, save, saved_check, sweep
from rgp_files import Capture, timed_stream
from scans import cut, hosts, scan, shuffled, suspect

pytestmark = pytest.mark.browser

CURVE = "Bandwidth against latency"
UNIT = re.compile(r"\b([num]?s|min|h|([KMG]i)?B|rank|threads)\b|%")


# The elements that are wider than the room for them.
CUT_OFF = """[document.documentElement, ...document.querySelectorAll(".scroll")]
  .filter((box) => box.scrollWidth > box.clientWidth + 1).map((box) => box.innerText.slice(0, 60))"""


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    with Browser(tmp_path_factory.mktemp("profile")) as running:
        yield running


@pytest.fixture
def browser(chromium):
    chromium.resize(1280, 900)
    chromium.emulate()
    return chromium


def faults_of(browser):
    charts = browser.charts
    found = {
        "blank": [chart["title"] for chart in charts if chart["ink"] < 10] if charts else ["no chart"],
        "no unit": [axis for chart in charts for axis in chart["axes"].values() if not UNIT.search(axis["title"])],
        "error": browser.errors,
        "request": browser.requests,
        "injected": browser.evaluate("window.hit || document.images.length"),
    }
    return {fault: what for fault, what in found.items() if what}


def every_kind(folder, name):
    recording = "".join(
        sample(second, {f'node_network_receive_bytes_total{{device="{name.replace(chr(34), "")}"}}': second**2}, name)
        for second in range(20)
    )
    capture = Capture(name=name.encode()).stream(timed_stream()).pipelines((0xA1, 0xA1, name.encode()))
    stat = {"schema": "rackgauge.stat/1", "status": "ok", "counts": [{"name": name, "value": 1}]}
    results = [sweep(host=name, command=[name]), sweep(2, status="failed", error={"message": name}), saved_check(name)]
    return report(folder, *results, mesh(4, slow=1, failed=(2, 3), host=name), recording, bytes(capture), stat)


def test_a_real_run(browser, tmp_path):
    line = "--transport tcp --sweep 1k,2k,4k --sweep-duration 300ms --warmup 10ms --require 'rate>1'"
    bench(f"{line} --html {tmp_path}/page.html")
    charts = {chart["title"]: chart for chart in browser.open(tmp_path / "page.html").charts}
    assert faults_of(browser) == {}
    assert charts.keys() >= {CURVE, "Percentiles", "Latency over time", "completed", "CPU time"}
    assert charts["Percentiles"]["axes"]["y"]["type"] == "logarithmic"


def test_names_stay_text_in_every_kind_of_result(browser, tmp_path):
    browser.open(every_kind(tmp_path, HOSTILE).path)
    assert faults_of(browser) == {}
    charts = {chart["title"]: chart for chart in browser.charts}
    assert charts.keys() >= {CURVE, "Bandwidth", "Network", "Dispatches and draws"}
    assert charts["Dispatches and draws"]["lines"][0].startswith(HOSTILE[:40])
    for words in (f"Client\n{HOSTILE}", f"Failed: {HOSTILE}", f"GPU\n{HOSTILE}", f"{HOSTILE}\t1.00 us\t2.00 us"):
        assert words in browser.text


def test_each_period_of_a_recording_fills_its_chart(browser, tmp_path):
    seconds = [*range(30), *range(86400, 86430)]
    browser.open(report(tmp_path, "".join(sample(second, {"node_load1": second % 7}) for second in seconds)).path)
    assert faults_of(browser) == {}
    assert [chart["axes"]["x"]["max"] - chart["axes"]["x"]["min"] for chart in browser.charts] == [29, 29]


def test_the_limit_and_the_knee_lie_at_their_values(browser, tmp_path):
    browser.open(report(tmp_path, sweep(plan={"require": ["p99<50ms"]})).path)
    # Of the pixels along each rule, the share that its dashes cover.
    covered = browser.evaluate(f"""(() => {{
      const {{ ctx, scales, chartArea: area }} = Chart.getChart(document.querySelector("canvas"));
      const share = (...box) => {{
        const greens = ctx.getImageData(...box).data.filter((_, at) => at % 4 === 1);
        return greens.filter((green) => green > 0 && green < 90).length / Math.max(box[2], box[3]);
      }};
      const across = (ns) => share(area.left, scales.y.getPixelForValue(ns) - 1, area.width, 3);
      const down = (bytes) => share(scales.x.getPixelForValue(bytes) - 1, area.top, 3, area.height);
      return [across(50e6), across(20e6), down({300 * MIB}), down({330 * MIB})];
    }})()""")
    assert [share > 0.4 for share in covered] == [True, False, True, False]


def test_a_click_shows_another_step(browser, tmp_path):
    browser.open(report(tmp_path, sweep()).path)

    def shown():
        return browser.evaluate("Chart.getChart(document.querySelector('.stage canvas')).data.datasets[1].data[0].y")

    assert shown() == 12_000
    place = browser.evaluate("""(() => {
      const canvas = document.querySelector("canvas");
      const [box, point] = [canvas.getBoundingClientRect(), Chart.getChart(canvas).getDatasetMeta(0).data[0]];
      return [box.left + point.x, box.top + point.y];
    })()""")
    for kind in ("mouseMoved", "mousePressed", "mouseReleased"):
        browser.mouse(kind, *place)
    assert shown() == 4000
    browser.evaluate("document.querySelector('td a[href$=step3]').click()")
    assert shown() == 12_000
    assert faults_of(browser) == {}


def test_an_overload_does_not_stretch_the_axis(browser, tmp_path):
    curve = browser.open(report(tmp_path, quiet_sweep()).path).charts[0]
    assert faults_of(browser) == {}
    assert 12_000 < curve["axes"]["y"]["max"] < 50_000
    assert "Gbit/s" in curve["axes"]["x"]["title"]


def test_a_step_has_an_address_and_back_stays_on_the_page(browser, tmp_path):
    def after(action):
        browser.evaluate(f"new Promise((done) => {{ addEventListener('hashchange', done); {action}; }}).then(() => 0)")
        return browser.evaluate("[location.hash, document.querySelector('.picker').dataset.shown]")

    path = report(tmp_path, sweep()).path
    browser.open(path)
    assert after("document.querySelector('td a[href$=step1]').click()") == ["#run1-step1", "run1-step1"]
    assert after("document.querySelector('td a[href$=step2]').click()") == ["#run1-step2", "run1-step2"]
    assert after("history.back()") == ["#run1-step1", "run1-step1"]
    assert after("history.back()") == ["", "run1-step3"]
    browser.open(save(tmp_path, "sent.html", path.read_text()), "#run1-step4")
    assert browser.evaluate("Chart.getChart(document.querySelector('.stage canvas')).data.datasets[1].data[0].y") == 2e6


def test_a_page_and_its_charts_follow_dark_mode_but_not_onto_paper(browser, tmp_path):
    def lightness():
        paper, grid = browser.evaluate("""[getComputedStyle(document.querySelector("section")).backgroundColor,
          Chart.getChart(document.querySelector(".plot canvas")).options.scales.y.grid.color]""")
        return int(re.findall(r"\d+", paper)[0]) > 128, int(grid[1:3], 16) > 128

    browser.open(every_kind(tmp_path, "node").path)
    assert lightness() == (True, True)
    browser.emulate(scheme="dark")
    assert lightness() == (False, False)
    assert browser.evaluate("document.querySelectorAll('figure:has(.legend + .legend)').length") == 0
    browser.emulate("print", "dark")
    assert lightness() == (True, True)
    assert faults_of(browser) == {}


def crowded(folder):
    """Five results, among them the widest table of steps and a suspect with a long reason."""
    sides = [{"from": end, "ops_per_s": 51_200, "response_ns": {"p50": 1000}} for end in ("client", "server")]
    wide = quiet_sweep(missed=[{"step": 1, "require": "p99.99<200us"}])
    for each in wide["steps"]:
        each["directions"] = sides
    rack = mesh(4, slow=1, failed=(2, 3), host="gpu-r00-n011.cluster.example.com")
    rack["suspects"][0]["reason"] = "a quarter of the baseline bandwidth, with 3 of 3 partners and in 3 of 3 retests"
    return report(folder, wide, sweep(), sweep(2), sweep(3, host="last"), rack).path


def test_nothing_scrolls_sideways_on_a_phone(browser, tmp_path):
    browser.resize(390, 800)
    browser.open(crowded(tmp_path)).evaluate("document.querySelectorAll('details').forEach((each) => each.open = true)")
    assert browser.evaluate(CUT_OFF) == []


def test_a_portrait_page_prints_everything(browser, tmp_path):
    browser.open(crowded(tmp_path))
    folded = ("in 3 of 3 retests", "Client\nlast")
    assert folded[1] not in browser.text
    browser.evaluate("dispatchEvent(new Event('beforeprint'))")
    browser.resize(700, 1000)  # A4, less its margins.
    browser.emulate("print")
    assert browser.evaluate(CUT_OFF) == []
    assert all(words in browser.text for words in (*folded, "missed p99.99<200us", "saturated", "knee"))
    assert browser.evaluate("document.querySelectorAll('details:not([open])').length") == 0
    browser.evaluate("dispatchEvent(new Event('afterprint'))")
    assert browser.evaluate("document.querySelectorAll('details[open], .parts > :not(.picker)').length") == 0


@pytest.mark.parametrize("count", [2, 4096])
def test_a_failed_cell_is_marked_and_named(browser, tmp_path, count):
    browser.open(report(tmp_path, mesh(count, rounds=[count // 2], failed=(0, count // 2))).path)
    assert faults_of(browser) == {}
    # Just inside the first black square.
    place = browser.evaluate("""(() => {
      const canvas = document.querySelector("canvas");
      const { data, width } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
      const isBlack = (pixel) => data[4 * pixel] < 30 && data[4 * pixel + 3] === 255;
      const corners = [0, 6, 6 * width, 6 * width + 6];
      let pixel = 0;
      while (pixel < data.length / 4 && !corners.every((step) => isBlack(pixel + step))) ++pixel;
      const box = canvas.getBoundingClientRect();
      return [box.left + ((pixel % width) + 4) * box.width / width, box.top + (pixel / width + 4) * box.width / width];
    })()""")
    browser.mouse("mouseMoved", *place)
    assert f"node0 (rank 0) to node{count // 2} (rank {count // 2}): failed" in browser.text


# The share of each heat map's pixels that are clearly red.
RED_SHARES = """[...document.querySelectorAll(".heat canvas")].map((canvas) => {
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  let red = 0;
  for (let at = 0; at < data.length; at += 4) red += data[at] > 130 && data[at + 1] < 80 && data[at + 3] > 0;
  return red / (canvas.width * canvas.height);
})"""


def test_a_cut_is_red_beside_a_sound_scan_that_is_pale(browser, tmp_path):
    names = [*hosts(7), HOSTILE]
    order = shuffled(names)
    found = suspect(order, "cut", names[:4], names[4:])
    halves = scan(order, cut(names[:4], 0.7), suspects=[found], switches=[{"name": HOSTILE, "ranks": found["ranks"]}])
    browser.open(report(tmp_path, scan(names, noise=0.02), halves).path)
    assert faults_of(browser) == {}
    # The key has a little red, and the cells take half of the canvas.
    assert [round(4 * share) for share in browser.evaluate(RED_SHARES)] == [0, 1, 1] + [0] * 6


@pytest.mark.parametrize(
    ("fault", "old", "new"),
    [
        ("blank", "\ndrawFigures(document);", ""),
        ("blank", "spec.lines.flatMap(", "[].flatMap("),
        ("no unit", "`${axis.title} (${ruler.unit})`", "axis.title"),
        ("error", "</body>", "<script>missing()</script>"),
        ("error", "</body>", "<script>console.error('spoilt')</script>"),
        ("injected", "node1", HOSTILE),
    ],
)
def test_each_check_can_fail(browser, tmp_path, fault, old, new):
    source = report(tmp_path, sweep()).source
    assert old in source
    assert fault in faults_of(browser.open(save(tmp_path, "spoilt.html", source.replace(old, new))))


class Counter(BaseHTTPRequestHandler):
    requests = 0

    def do_GET(self):
        Counter.requests += 1
        self.send_error(404)


def test_a_request_is_noticed_and_the_policy_stops_it(browser, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Counter) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        source = report(tmp_path, sweep()).source.replace("</body>", f'<script src="{url}"></script>')
        assert "error" in faults_of(browser.open(save(tmp_path, "guarded.html", source)))
        assert Counter.requests == 0
        browser.open(save(tmp_path, "open.html", source.replace("Content-Security-Policy", "none")))
        assert faults_of(browser)["request"] == [url]
        assert Counter.requests == 1
        server.shutdown()
