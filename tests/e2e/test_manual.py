"""The man pages and the completion script, against what --help says."""

import re
import shlex
import subprocess

import pytest
from harness import BUILD, PATIENCE_S, run

MANUAL = BUILD / "manual"


def output_of(*words):
    return subprocess.run(words, stdout=subprocess.PIPE, text=True, check=True, timeout=PATIENCE_S).stdout


def members(family):
    listed = run(f"{family} --help").out.partition("Subcommands:\n")[2].partition("\n\n")[0]
    return re.findall(r"^  (\w+)", listed, re.MULTILINE)


@pytest.fixture(scope="module")
def flags():
    """Of each command, as its help lists them."""
    commands = [f"{word} {member}".strip() for word in members("") for member in members(word) or [""]]
    commands += re.findall(r"\b(?:ub|urma|ib)_\w+", run("--help").out)
    assert {"bench", "rgp info", "ib_read_bw"} < set(commands)
    pattern = re.compile(r"^ {2,6}(?:-\w, ?)?(--[\w-]+)", re.MULTILINE)
    return {command: set(pattern.findall(run(f"{command} --help").out)) | {"--help"} for command in commands}


def completions(line):
    words = ["rackgauge", *line.split(" ")]
    script = f"""source {MANUAL}/rackgauge; COMP_WORDS=({shlex.join(words)}); COMP_CWORD={len(words) - 1}
        _rackgauge; echo "${{COMPREPLY[@]}}" """
    return set(output_of("bash", "-c", script).split())


def test_every_flag_is_completed(flags):
    assert {command: completions(f"{command} --") for command in flags} == flags
    assert completions("") == {command.split()[0] for command in flags} | {"--help", "--version"}


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("ben", "bench"),
        ("rgp re", "repair"),
        ("bench node7 --size 64 --sweep-", "--sweep-duration"),
        ("rgp info ", ""),
        ("stat -- make --", ""),
        ("nonsense --", ""),
    ],
)
def test_completion(line, expected):
    assert completions(line) == set(expected.split())


@pytest.mark.packages
def test_every_flag_is_in_its_man_page(flags):
    def page(name):
        file = MANUAL / f"man1/{name}.1"
        complaints = subprocess.run(["mandoc", "-Tlint", "-Wwarning", file], capture_output=True, timeout=PATIENCE_S)
        # A date would make two builds of one commit differ.
        assert all(b"missing date" in line for line in complaints.stdout.splitlines())
        return re.sub(".\b", "", output_of("mandoc", "-Tascii", "-Owidth=500", file))

    index = page("rackgauge")
    for command, expected in flags.items():
        name = f"rackgauge-{command.replace(' ', '-')}"
        assert f"{name}(1)" in index
        text = page(name)
        assert set(re.findall(r"^ {7}(?:-\w, )?(--[\w-]+)", text, re.MULTILINE)) | {"--help"} == expected
    assert "rackgauge stat -e '{instructions,cycles}:u,sched:sched_switch' -p 4242" in page("rackgauge-stat")
