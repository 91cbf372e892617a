"""Starting `mesh`: by --hosts and under each MPI's own launcher, on this host and on namespaces."""

import itertools
import os
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from clusters import MPIRUN, NO_OUTLIERS, Cluster, Job, await_cells, descendants, journal_lines, mesh, named
from harness import CPUS, PATIENCE_S, PROGRAM, Process, is_running, run, strict_json, symlink_target, wait_for

ROOT = Path(__file__).resolve().parents[2]
BRIEF = f"--warmup 0 --duration 20ms --qps 1k --rounds 1 {NO_OUTLIERS}"
SLOW = f"--qps 1k --timeout 0.3 --duration 400ms --json mesh.json {NO_OUTLIERS}"
THREE = "--hosts localhost,localhost,localhost"
LIBRARIES = {"openmpi": "libmpi.so.40", "mpich": "libmpich.so.12"}
OWN_LAUNCHERS = {"openmpi": f"{MPIRUN} --mca btl self,vader", "mpich": "env UCX_TLS=sm,self mpirun.mpich"}

needs_mpi = pytest.mark.mpi


@pytest.fixture(params=[pytest.param(name, marks=needs_mpi) for name in LIBRARIES])
def mpi(request):
    return request.param


def using(mpi):
    return f"env RACKGAUGE_MPIRUN=mpirun.{mpi}"


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def saved(folder):
    return strict_json((folder / "mesh.json").read_text())


class FakeLauncher:
    """An mpirun that keeps what it was given and then runs `body`, and an ssh that stays on this host."""

    def __init__(self, folder, body=r"printf '\036rackgauge-rank 0 0\n' >&2", version="mpirun (Open MPI) 4.1.4"):
        self.folder = folder
        mpirun = f"""[ "$1" = --version ] && exec echo '{version}'
            cp "$2" {folder}/given-hosts; env >{folder}/given-variables; printf '%s\\n' "$@" >{folder}/given-words
            {body}"""
        self.env = {
            "RACKGAUGE_MPIRUN": str(script(folder / "mpirun", mpirun)),
            "RACKGAUGE_SSH": str(script(folder / "ssh", 'exec sh -c "$2"')),
        }

    def run(self, line, status=0, **variables):
        return run(f"mesh {line}", status, env=self.env | variables, cwd=self.folder)

    def given(self, what):
        return (self.folder / f"given-{what}").read_text().splitlines()


@pytest.fixture
def fake(tmp_path):
    return FakeLauncher(tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        "203.0.113.[1-3]",
        "\ufeff# rack 7\r\n\r\n203.0.113.1 slots=8 max_slots = 16\r\n  203.0.113.2:4  # spare\r\n203.0.113.3\t2\r\n",
        '"203.0.113.1";\r203.0.113.2,203.0.113.3,\r',
        "203.0.113.1\n203.0.113.1\n203.0.113.2\n203.0.113.2\n203.0.113.3\n",
    ],
    ids=["range", "windows", "spreadsheet", "pbs"],
)
def test_a_host_file_gives_each_host_one_rank(text, fake, tmp_path):
    (tmp_path / "hosts").write_bytes(text.encode())
    fake.run("--hosts @hosts")
    assert fake.given("hosts") == [f"203.0.113.{number} slots=1" for number in (1, 2, 3)]


@pytest.mark.parametrize(
    "line", ["-oProxyCommand=x", "$(id)", "root@a", "a port=2222", "203.0.113.1 a", "a[2-1]", "[gpus]", "7", "a:b"]
)
def test_a_line_that_is_no_host_is_named(line, tmp_path):
    (tmp_path / "hosts").write_text(f"localhost\r\n\r\n{line}\n")
    assert "line 3" in run("mesh --hosts @hosts", 2, cwd=tmp_path).err


@pytest.mark.parametrize(
    "line",
    [
        "--hosts localhost",
        "--hosts ,",
        "--hosts @missing",
        "--hosts 10.0.[0-255].[0-255]",
        "--hosts @hosts.json --json hosts.json",
        "--hosts @hosts.json --csv missing/mesh.csv",
        "--hosts @hosts.json --control-device 10.0.0.0/33",
    ],
)
def test_a_wrong_request_launches_nothing(line, fake, tmp_path):
    (tmp_path / "hosts.json").write_text("localhost\nlocalhost\n")
    fake.run(line, 2)
    assert (tmp_path / "hosts.json").read_text() == "localhost\nlocalhost\n"
    assert not (tmp_path / "given-hosts").exists()


def test_this_host_comes_first_under_any_of_its_names(fake):
    fake.run(f"--hosts 203.0.113.1,{os.uname().nodename},127.0.0.1,203.0.113.2")
    assert fake.given("hosts") == ["localhost slots=1", "203.0.113.1 slots=1", "203.0.113.2 slots=1"]


def test_thousands_of_hosts_make_no_long_command_line(fake):
    hosts = ",".join(f"198.18.{number // 250}.{number % 250 + 1}" for number in range(8000))
    fake.run(f"--hosts {hosts} --rounds 2", OMPI_MCA_plm_rsh_agent="mine")
    assert len(fake.given("hosts")) == 8000
    assert fake.given("words")[-3:] == ["mesh", "--rounds", "2"]


@pytest.mark.parametrize(
    ("version", "mine"),
    [
        ("mpirun (Open MPI) 4.1.4", "OMPI_MCA_btl OMPI_MCA_oob_tcp_if_include OMPI_MCA_plm_rsh_agent"),
        ("mpirun (Open MPI) 5.0.11", "OMPI_MCA_pml PRTE_MCA_plm_ssh_no_tree_spawn PRTE_MCA_plm_ssh_agent"),
        ("HYDRA build details:", "HYDRA_LAUNCHER_EXEC HYDRA_BINDING"),
    ],
)
def test_the_users_settings_win(version, mine, tmp_path):
    fake = FakeLauncher(tmp_path, version=version)
    fake.run(THREE)
    assert set(mine.split()) <= {line.partition("=")[0] for line in fake.given("variables")}
    fake.run(THREE, **dict.fromkeys(mine.split(), "mine"))
    assert {f"{name}=mine" for name in mine.split()} <= set(fake.given("variables"))


def test_all_hosts_that_cannot_start_are_named_at_once(fake, tmp_path):
    script(
        tmp_path / "ssh",
        """case $1 in
          *.[234]) echo 'No route to host' >&2; exit 255 ;;
          *.5) exit 127 ;;
          *.6) exec echo rackgauge 0.0.1 ;;
          *.7) exec sleep 60 ;;
        esac; exec sh -c "$2" """,
    )
    error = fake.run("--hosts 203.0.113.[1-8] --startup-timeout 2 --json -", 1).json["error"]["message"]
    assert [cause.partition("203.0.113.")[2].split()[0] for cause in error.split("; ")] == ["[2-4]", "7", "5", "6"]
    assert "No route to host" in error
    assert not (tmp_path / "given-hosts").exists()


@pytest.mark.parametrize("body", ["exit 0", "echo '[mpiexec@a] broken' >&2; exit 255", "exec sleep 60"])
def test_a_launcher_that_starts_nothing_fails_the_run(body, tmp_path):
    done = FakeLauncher(tmp_path, body).run(f"{THREE} --startup-timeout 0.3 --json -", 1, TMPDIR=str(tmp_path))
    assert (done.json["status"], "broken" in done.err) == ("failed", "broken" in body)
    assert not list(tmp_path.glob("rackgauge-*"))


def test_a_missing_or_unknown_launcher_is_named(tmp_path):
    assert "no mpirun" in run(f"mesh {THREE}", 1, env={"PATH": str(tmp_path)}).err
    assert "Other MPI" in FakeLauncher(tmp_path, version="Other MPI").run(THREE, 1).err


def test_the_shell_of_salloc_is_no_launcher(fake):
    fake.run(THREE, SLURM_STEP_ID="4294967290", SLURM_PROCID="0")
    assert fake.given("hosts") == ["localhost slots=3"]


def test_our_declarations_are_those_of_the_header(mpi, tmp_path):
    source = ROOT / "tests/programs/mpi_abi.cpp"
    skip_cxx = "-DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX"
    run(f"-std=c++20 {skip_cxx} -I{ROOT}/src {source} -o check", program=f"mpicxx.{mpi}", cwd=tmp_path)
    run("", program=tmp_path / "check")


@needs_mpi
def test_doctor_lists_the_mpis():
    def check(**variables):
        return next(one for one in run("doctor --json -", env=variables).json["checks"] if one["name"] == "mesh")

    found = check()
    assert found["state"] == "ok" and all(library in found["detail"] for library in LIBRARIES.values())
    assert check(RACKGAUGE_MPIRUN="mpirun.mpich", RACKGAUGE_MPI_LIB="libmpi.so.40")["state"] == "warning"


def test_one_command_scans_and_any_text_stays_text(mpi, tmp_path):
    folder = tmp_path / "a b=$(id);'"
    (folder / "bin").mkdir(parents=True)
    for name in ("rackgauge", "rackgauge-mesh"):
        shutil.copy(PROGRAM.with_name(name), folder / "bin")
    line = f"""{THREE} --qps 1k --duration 20ms {NO_OUTLIERS} --json "x y;\\"'$HOME.json" --journal : --csv -n.csv"""
    with Job(line, "", env={"RACKGAUGE_MPIRUN": f"mpirun.{mpi}"}, cwd=folder, program=folder / "bin/rackgauge") as job:
        assert job.finish().err == ""
    result = strict_json((folder / "x y;\"'$HOME.json").read_text())
    assert sorted((pair["from"], pair["to"]) for pair in result["pairs"]) == list(itertools.permutations(range(3), 2))
    assert (folder / ":").exists() and (folder / "-n.csv").exists()


@pytest.mark.parametrize(("line", "status"), [("--require 'p50<1ns'", 3), ("--require 'loss<0.0001%'", 4)])
def test_the_status_comes_through_without_a_banner(line, status, mpi):
    with Job(f"{THREE} {BRIEF} --retests 1 {line} --json -", using(mpi)) as job:
        result = job.finish(status).json
    assert job.err.splitlines()[-1] == result["verdict"]


@pytest.mark.parametrize("line", ["--device nothing0", "--control-device nothing0"])
def test_a_usage_error_of_the_ranks_is_said_once(line, mpi):
    with Job(f"{THREE} {line}", using(mpi)) as job:
        assert (job.finish(2).out, len(job.err.splitlines())) == ("", 2), job.err


@pytest.mark.parametrize(
    "stop", [signal.SIGINT, pytest.param(signal.SIGHUP, marks=pytest.mark.lengthy)], ids=["SIGINT", "SIGHUP"]
)
def test_a_signal_ends_the_job_and_keeps_what_it_has(stop, mpi, tmp_path):
    with Job(f"{THREE} {SLOW}", using(mpi), cwd=tmp_path) as job:
        await_cells(tmp_path / "mesh.json.journal", 1)
        assert sorted(os.sched_getaffinity(job.pid_of_rank(1))) == CPUS
        processes = list(descendants(job.pid))
        job.signal(stop)
        job.finish(130)
    assert (saved(tmp_path)["status"], saved(tmp_path)["suspects"]) == ("interrupted", [])
    wait_for(lambda: not any(map(is_running, processes)), "the job's processes to end")


@pytest.mark.lengthy
def test_no_rank_outlives_a_kill(mpi, tmp_path):
    with Job(f"{THREE} {SLOW}", f"{using(mpi)} TMPDIR={tmp_path}", cwd=tmp_path) as job:
        await_cells(tmp_path / "mesh.json.journal", 1)
        processes = list(descendants(job.pid))
        job.signal(signal.SIGKILL)
    wait_for(lambda: not any(map(is_running, processes)), "the job's processes to end")


def test_the_journal_is_left_when_rank_0_dies(mpi, tmp_path):
    with Job(f"{THREE} {SLOW}", using(mpi), cwd=tmp_path) as job:
        await_cells(tmp_path / "mesh.json.journal", 1)
        os.kill(job.pid_of_rank(0), signal.SIGKILL)
        assert "rank 0" in job.finish(1).err
    assert journal_lines(tmp_path / "mesh.json.journal") and not (tmp_path / "mesh.json").exists()


def test_under_its_own_launcher_hosts_launches_nothing_more(mpi):
    result = mesh(f"{THREE} {BRIEF} --retests 1 --require 'p50<1ns'", f"{OWN_LAUNCHERS[mpi]} -n 2", 3)
    assert (len(result["ranks"]), result["outcome"]) == (2, "fail")


@needs_mpi
@pytest.mark.parametrize("line", ["--rounds 0", "--json missing/mesh.json"])
def test_hydra_ends_the_job_after_a_usage_error(line):
    with Job(line, f"{OWN_LAUNCHERS['mpich']} -n 3") as job:
        assert job.finish(2).err.count("rackgauge: ") == 1


def test_the_wrong_mpi_is_named_as_that(mpi):
    [other] = set(LIBRARIES.values()) - {LIBRARIES[mpi]}
    with Job("--control-device lo", f"env RACKGAUGE_MPI_LIB={other} {OWN_LAUNCHERS[mpi]} -n 2") as job:
        assert (job.finish(2).err.count("wrong MPI"), other in job.err) == (1, True)


@needs_mpi
@pytest.mark.parametrize("library", ["libnothing.so", "libm.so.6"])
def test_a_library_that_is_no_mpi_is_named(library):
    with Job(THREE, f"{using('mpich')} RACKGAUGE_MPI_LIB={library}") as job:
        assert job.finish(1).err.count(library) == 1


class Rack:
    """Three hosts with an /etc/hosts of their own, and an ssh that, like the real one, passes no variables on."""

    def __init__(self, cluster, folder):
        self.cluster = cluster
        names = "".join(f"198.51.100.{rank + 1} {host}\n" for rank, host in enumerate(cluster.hosts))
        (folder / "hosts").write_text(f"127.0.0.1 localhost\n198.51.100.254 switch\n{names}")
        self.enter = script(
            folder / "enter",
            f"""exec ip netns exec {cluster.prefix}-$1 unshare --uts sh -c \\
                  'mount --bind {folder}/hosts /etc/hosts; hostname "$1"; shift; exec "$@"' sh "$@" """,
        )
        self.ssh = script(
            folder / "ssh", f'[ $# = 2 ] && cd / && exec env -i PATH="$PATH" HOME=/ {self.enter} "$1" sh -c "$2"'
        )

    def pid_of_rank_on(self, host):
        pids = run(f"netns pids {self.cluster.prefix}-{host}", program="ip").out.split()
        return next(int(pid) for pid in pids if symlink_target(f"/proc/{pid}/exe").endswith("rackgauge-mesh"))

    def typed_on(self, host, mpi):
        return f"{self.enter} {host} {using(mpi)} RACKGAUGE_SSH={self.ssh}"


@pytest.fixture
def rack(tmp_path):
    with Cluster(3, tmp_path) as cluster:
        # The fabric is what MPI would take: on node2 it comes first, and the management port has another name.
        for line in ("delete dev mgmt2", "add name mgmt2 up type veth peer name other netns {}-node2"):
            cluster.ip("switch", "link " + line.format(cluster.prefix))
        cluster.ip("switch", "link set dev mgmt2 master mgmt")
        cluster.ip("node2", "address add 198.51.100.3/24 dev other")
        cluster.ip("node2", "link set dev other up")
        yield Rack(cluster, tmp_path)


def test_a_dead_fabric_port_is_named_since_mpi_keeps_off_the_fabric(mpi, rack, tmp_path):
    rack.cluster.drop(2)
    line = f"--hosts node[0-2] --device data --timeout 0.3 --retests 1 --qps 1k --duration 20ms {NO_OUTLIERS}"
    with Job(f"{line} --json mesh.json", rack.typed_on("node1", mpi), cwd=tmp_path) as job:
        job.finish(3)
    result = saved(tmp_path)
    assert [rank["host"] for rank in result["ranks"]] == ["node1", "node0", "node2"]
    assert named(result) == [("node", [2])]


@pytest.mark.parametrize("control", ["", "--control-device mgmt", "--control-device 198.51.100.0/24"])
def test_from_a_head_node_the_files_go_to_the_first_host(control, mpi, rack, tmp_path):
    line = f"--hosts node2,node[0-1] --device data {control} {BRIEF} --json mesh.json"
    with Job(line, rack.typed_on("switch", mpi), cwd=tmp_path) as job:
        assert "node2" in job.finish().err
    assert [rank["host"] for rank in saved(tmp_path)["ranks"]] == ["node2", "node0", "node1"]


def test_control_device_overrides_the_network_of_the_names(mpi, rack):
    rules = (
        "add table ip f; add chain ip f in { type filter hook input priority 0; }; add rule ip f in iifname mgmt drop"
    )
    subprocess.run([*shlex.split(f"{rack.enter} node1 nft"), rules], check=True, timeout=PATIENCE_S)
    result = mesh(f"--hosts node[0-2] --device data --control-device data {BRIEF}", rack.typed_on("node0", mpi))
    assert result["outcome"] == "pass"


@pytest.mark.lengthy
def test_a_host_that_cannot_call_back_ends_the_start(mpi, rack):
    rack.cluster.ip("node2", "link set dev other down")
    with Job("--hosts node[0-2] --startup-timeout 2 --json -", rack.typed_on("node0", mpi)) as job:
        assert job.finish(1).json["status"] == "failed"


@needs_mpi
def test_hydra_runs_it_on_a_rack(rack):
    hydra = f"mpirun.mpich -hosts node0,node1,node2 -launcher rsh -launcher-exec {rack.cluster.shell}"
    line = f"--device data --control-device 198.51.100.0/24 {BRIEF}"
    result = mesh(line, f"{rack.enter} switch {hydra} -localhost 198.51.100.254")
    assert ([rank["host"] for rank in result["ranks"]], result["outcome"]) == (rack.cluster.hosts, "pass")


def test_a_rank_that_dies_is_named_and_resume_launches_on_the_rest(mpi, rack, tmp_path):
    line = f"--device data --qps 1k --timeout 0.3 --duration 300ms {NO_OUTLIERS} --json mesh.json"
    with Job(f"--hosts node[0-2] {line}", rack.typed_on("node0", mpi), cwd=tmp_path) as job:
        await_cells(tmp_path / "mesh.json.journal", 1)
        os.kill(rack.pid_of_rank_on("node2"), signal.SIGKILL)
        job.finish(1)
    assert (saved(tmp_path)["status"], saved(tmp_path)["waiting_for"]) == ("failed", [2]), job.err
    with Job(f"--resume mesh.json.journal {line}", rack.typed_on("node1", mpi), cwd=tmp_path) as job:
        job.finish(3)
    assert (saved(tmp_path)["status"], named(saved(tmp_path))) == ("ok", [("node", [2])])


def test_the_real_ssh_starts_the_ranks(mpi, rack, tmp_path):
    run(f"-q -t ed25519 -N '' -f {tmp_path}/key", program="ssh-keygen")
    (tmp_path / "bin").mkdir()
    client = f"-F none -i {tmp_path}/key -oStrictHostKeyChecking=no -oUserKnownHostsFile=/dev/null -oLogLevel=error"
    script(tmp_path / "bin/ssh", f'exec {shutil.which("ssh")} {client} "$@"')
    server = f"-D -e -f /dev/null -h {tmp_path}/key -oAuthorizedKeysFile={tmp_path}/key.pub -oStrictModes=no"
    server += " -oPidFile=none -oUsePAM=yes"
    own_run = """sh -c 'mount -t tmpfs tmpfs /run; mkdir /run/sshd; exec "$0" "$@"'"""
    typed = f"{rack.enter} node0 {using(mpi)} PATH={tmp_path}/bin:{os.environ['PATH']}"
    with Process(server, f"{rack.enter} node1 {own_run}", "/usr/sbin/sshd") as sshd:
        sshd.await_text("listening")
        assert "node2" in mesh("--hosts node[0-2]", typed, 1)["error"]["message"]
        assert mesh(f"--hosts node[0-1] --device data {BRIEF}", typed)["outcome"] == "pass"
