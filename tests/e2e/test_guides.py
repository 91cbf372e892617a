"""The commands of the README, the tutorial and the guides, as typed. guides.py says how and where a page is run."""

import pytest
from guides import ROOT, follow, read_blocks

pytestmark = pytest.mark.namespaces


def page(path, *marks, **world):
    return pytest.param(path, world, marks=marks, id=path)


PAGES = [
    page("README.md", pytest.mark.mpi, line_rate="1gbit"),
    page("docs/tutorial.md", installed=False),
    page("docs/guides/accept-a-rack.md", pytest.mark.mpi),
    page("docs/guides/find-why-a-tail-is-bad.md"),
    page("docs/guides/from-iperf3-and-sockperf.md"),
    page("docs/guides/gate-a-change.md"),
    page("docs/guides/read-a-gpu-capture.md"),
    page("docs/guides/replace-node-exporter.md", pytest.mark.clients),
    page("docs/guides/replace-perftest.md"),
]


@pytest.mark.parametrize(("path", "world"), PAGES)
def test_a_page_does_what_it_shows(path, world, tmp_path):
    if differences := follow((ROOT / path).read_text(), tmp_path, **world):
        pytest.fail("\n".join(f"{path}, {each}" for each in differences), pytrace=False)


def test_every_guide_is_run():
    assert {str(path.relative_to(ROOT)) for path in ROOT.glob("docs/guides/*.md")} <= {each.id for each in PAGES}


def block(commands, shown=""):
    return f"```sh\n{commands}\n```\n" + (f"```text\n{shown}\n```\n" if shown else "")


def test_each_kind_of_difference_is_reported_with_its_line(tmp_path):
    wrong = [
        block("false\ntrue"),
        block("false | cat"),
        block("ssh node1 false"),
        block("echo FAIL: slow", "FAIL: slow"),
        block("echo INCONCLUSIVE: busy", "PASS: good"),
        block("echo 'note [other]: text'", "note [stall]: text"),
        "<!-- test-run: false -->\n",
        block("exit"),
    ]
    right = block("echo 'FAIL: new words'; (exit 3)", "FAIL: old words") + "<!-- test-skip: why -->\n" + block("false")
    differences = follow(right + "".join(wrong), tmp_path)
    lines = [(right + "".join(wrong[:index])).count("\n") + 1 for index in range(len(wrong))]
    assert [each.partition(":")[0] for each in differences] == [f"line {line}" for line in lines]


@pytest.mark.parametrize(
    "text",
    ["```bash\ntrue\n```\n", "```\ntrue\n```\n", "```sh\ntrue\n", "<!-- test-skip: -->\n", "<!-- test-skp: why -->\n"],
    ids=["other-language", "no-language", "unclosed", "no-reason", "misspelt"],
)
def test_no_block_is_passed_over_in_silence(text):
    with pytest.raises(ValueError):
        read_blocks(text)
