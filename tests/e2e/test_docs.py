"""The Markdown pages: their links, and the troubleshooting page against the finding codes in the source."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SOURCE = ROOT / "src"

CODE = r'"([a-z]+(?:-[a-z]+)*)"'
# The ways in which the source names a finding. Each pattern must match somewhere, so none can go stale unnoticed.
NAMINGS = [
    rf"{CODE},\s*(?:\w+ \? )?(?:Severity|Outcome)::k\w+[, ]",  # Finding{"loss", Severity::kError, ...
    rf"(?:Outcome|Concern)::k\w+,\s*{CODE},",  # add(Outcome::kFail, "erratic", ...
    rf"\badd_(?:gap|gap_of_sides|worse|failure)\(\s*{CODE},",
    rf"\bnote\(\w+, {CODE},",  # A comparison of scans.
    rf"{CODE}, Defect::k",  # A suspect of a scan.
    rf"\bRule k\w+\{{\s*{CODE},",  # A problem of a capture.
    rf"{CODE}, Rule::k",
    rf"\bnotes\.push_back\(\s*\{{{CODE},",  # A note of a profile.
]


def without_code_blocks(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", without_code_blocks(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(page, link):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


def finding_codes():
    source = "".join(path.read_text() for path in SOURCE.rglob("*") if path.suffix in (".h", ".cpp"))
    found = {naming: re.findall(naming, source) for naming in NAMINGS}
    # Each row of the node check's table is {"name", check_function, {"code", ...}}.
    rows = re.findall(r"\bcheck_\w+,\s*\{(.*?)\}", (SOURCE / "check/node/registry.cpp").read_text(), re.DOTALL)
    found["the node check's table"] = re.findall(CODE, "".join(rows))
    assert [naming for naming, codes in found.items() if not codes] == []
    return {code for codes in found.values() for code in codes}


def test_every_relative_link_resolves():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
    links = [(page, link) for page in pages for link in re.findall(r"\]\(([^)\s:]+)\)", without_code_blocks(page))]
    assert links
    assert [f"{page.relative_to(ROOT)}: {link}" for page, link in links if not resolves(page, link)] == []


def test_every_finding_code_has_an_entry_in_the_troubleshooting_page():
    """An entry is a heading, or the first cell of a table's row. A mention elsewhere does not count."""
    entries = re.findall(r"^(?:#+ .*|\|[^|]*)", without_code_blocks(ROOT / "docs/troubleshooting.md"), re.MULTILINE)
    assert finding_codes() - set(re.findall(r"`(.*?)`", "\n".join(entries))) == set()
