"""The shipped alerts, against promtool and against what the agent exports."""

import re
import subprocess
from pathlib import Path

import pytest
from agents import once
from canned_host import CannedHost
from harness import PATIENCE_S

pytestmark = pytest.mark.clients

ROOT = Path(__file__).resolve().parents[2]
EXAMPLE = ROOT / "examples/prometheus"


def read_yaml(name):
    # Imported here, since only this suite's packages bring it.
    import yaml

    return yaml.safe_load((EXAMPLE / name).read_text())


def shipped_rules():
    return [rule for group in read_yaml("alerts.yml")["groups"] for rule in group["rules"]]


def test_promtool_passes_the_cases():
    command = ["promtool", "test", "rules", EXAMPLE / "alerts_test.yml"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def test_each_alert_is_shown_firing_and_quiet():
    """promtool takes an alert that does not exist for a quiet one, so a misspelt name must fail here too."""
    moments = [moment for case in read_yaml("alerts_test.yml")["tests"] for moment in case["alert_rule_test"]]
    shown = {(moment["alertname"], "firing" if moment.get("exp_alerts") else "quiet") for moment in moments}
    assert shown == {(rule["alert"], state) for rule in shipped_rules() for state in ("firing", "quiet")}


def test_alerts_name_only_series_that_the_agent_has(tmp_path):
    # Most names are spelled out in the code. The rest are put together from the kernel's, and show on a canned host.
    code = "".join(path.read_text() for path in (ROOT / "src").rglob("*") if path.suffix in (".cpp", ".h"))
    known = set(re.findall(r'"((?:rackgauge|node)_\w+)"', code)) | {"up"}
    for source in once(CannedHost(tmp_path).flags).values():
        known |= {series.partition("{")[0] for series in source["values"]}
    for rule in shipped_rules():
        # What is left without labels, ranges, lists of labels, functions and keywords is the series.
        rest = re.sub(r"\{.*?\}|\[.*?\]|\b(by|without|on|ignoring|group_left|group_right)\s*\(.*?\)", " ", rule["expr"])
        rest = re.sub(r"\b(and|or|unless|offset|bool|group_left|group_right)\b|\w+\s*\(", " ", rest)
        named = set(re.findall(r"\b[A-Za-z_]\w*", rest))
        assert named and named <= known, rule["alert"]
