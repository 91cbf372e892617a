"""The shipped scripts, run by a real slurmd as its HealthCheckProgram and its Prolog."""

import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import PATIENCE_S, PROGRAM, strict_json, wait_for
from node_tree import CONNECTX7, INFINIBAND_CLASS, write
from nodes import Node
from slurm import slurm_cluster

pytestmark = pytest.mark.slurm

EXAMPLES = Path(__file__).resolve().parents[2] / "examples/slurm"
# Not the host's name, so that only SLURMD_NODENAME can give it.
NAME = "gpu-7"


class Site:
    def __init__(self, node, inside):
        self.node, self.inside = node, inside

    def run(self, *words):
        line = [*shlex.split(self.inside), *words]
        return subprocess.run(line, capture_output=True, text=True, check=False, timeout=PATIENCE_S)

    def update(self, *settings):
        assert self.run("scontrol", "update", f"NodeName={NAME}", *settings).returncode == 0

    @property
    def state(self):
        return self.run("sinfo", "--noheader", "--format", "%t").stdout.strip().rstrip("*")

    @property
    def reason(self):
        return self.run("sinfo", "--noheader", "--format", "%E").stdout.strip()

    def await_state(self, state):
        wait_for(lambda: self.state == state, f"the node to be {state}")

    def next_result(self):
        """Of a health check that starts after this call."""
        path = self.node.folder / "result.json"
        for _ in range(2):
            path.unlink(missing_ok=True)
            wait_for(lambda: path.exists() and path.read_text().endswith("}\n"), "a health check")
        return strict_json(path.read_text())


def cluster_with(node, example, settings):
    def configure(folder):
        line = (
            f"/usr/bin/env SLURM_CONF={folder}/slurm.conf {PROGRAM} check {node.flags} --json {node.folder}/result.json"
        )
        script = Path(shutil.copy(EXAMPLES / example, folder))
        script.write_text(script.read_text().replace("/usr/bin/rackgauge check", line))
        return settings.format(script)

    return slurm_cluster(NAME, configure)


@pytest.fixture
def node(tmp_path):
    return Node.server(tmp_path, gpu=None)


@pytest.fixture
def site(node):
    with cluster_with(node, "health-check", "HealthCheckProgram={}\nHealthCheckInterval=1\n") as inside:
        yield Site(node, inside)


def repair(node, adapter):
    write(node.port(adapter), {"rate": "400 Gb/sec (4X NDR)", "phys_state": "5: LinkUp", "state": "4: ACTIVE"})


def test_a_fault_drains_the_node_and_only_a_pass_resumes_it(node, site):
    site.update("Comment=State=DOWN\n   Reason=a comment")
    node.take_down("mlx5_1")
    site.await_state("drain")
    done = site.next_result()["scheduler"]
    assert (done["action"], done["node"], done["reason"]) == ("none", NAME, site.reason)
    assert site.reason.startswith("rackgauge: port-down")
    assert "mlx5_1" in site.reason

    write(node.port("mlx5_0"), {"state": "garbage"})
    repair(node, "mlx5_1")
    assert (site.next_result()["outcome"], site.state) == ("inconclusive", "drain")
    repair(node, "mlx5_0")
    site.await_state("idle")


def test_the_reason_of_another_is_kept(node, site):
    reason = "fan State=IDLE\nReason=rackgauge: no"
    site.update("State=DRAIN", f"Reason={reason}")
    assert (site.next_result()["outcome"], site.state, site.reason) == ("pass", "drain", reason)
    node.take_down("mlx5_1")
    assert (site.next_result()["outcome"], site.state, site.reason) == ("fail", "drain", reason)


def test_text_from_a_device_stays_text(node, site):
    name = "x\" State=RESUME Weight=9 $(reboot-me)\n'|\\ é [a@b]"
    node.add_adapter(name, node.add("0000:70:00.0", None, CONNECTX7, INFINIBAND_CLASS, "mlx5_core"))
    node.take_down(name)
    done = site.next_result()["scheduler"]
    assert (site.state, site.reason) == ("drain", done["reason"])
    assert "$(reboot-me)" in site.reason
    assert site.next_result()["scheduler"]["action"] == "none"
    assert site.run("sinfo", "--noheader", "--format", "%w").stdout == "1\n"
    repair(node, name)
    site.await_state("idle")


def test_a_prolog_stops_a_job_only_for_a_fault(node):
    with cluster_with(node, "prolog", "Prolog={}\n") as inside:
        site = Site(node, inside)
        write(node.port("mlx5_0"), {"state": "garbage"})
        assert site.run("srun", "echo", "ran").stdout == "ran\n"
        assert strict_json((node.folder / "result.json").read_text())["outcome"] == "inconclusive"
        site.await_state("idle")
        node.take_down("mlx5_1")
        assert site.run("srun", "echo", "ran").stdout == ""
        site.await_state("drain")
        assert site.reason == "Prolog error"
