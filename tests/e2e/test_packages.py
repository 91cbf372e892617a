"""The packages of scripts/test-packages, and an installed clone, used outside the checkout."""

import re
import shlex
import struct
from pathlib import Path

import pytest
from agents import Agent
from clusters import mesh, on_this_host
from documents import SCHEMAS
from fabric import standin
from harness import BRIEF, BUILD, PROGRAM, Server, run
from installs import ROOT, Install, bare_root, disposable_system, emulated_arm64, installed_clone, shell, unpack
from jobs import STORED
from nodes import Node, codes
from rgp_files import MHZ, Capture, info, rdf, save, timed_stream, zstd_frame

pytestmark = pytest.mark.packages

DEBS = f"{BUILD}/packages/*.deb"
MAIN_DEB = f"{BUILD}/packages/rackgauge_*.deb"


@pytest.fixture(scope="module")
def deb(tmp_path_factory):
    with disposable_system(tmp_path_factory.mktemp("deb")) as system:
        system.shell(f"dpkg --install --no-triggers {DEBS}")
        yield system


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    return installed_clone(tmp_path_factory.mktemp("clone"))


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    with bare_root(tmp_path_factory.mktemp("bare")) as system:
        yield system


@pytest.fixture(scope="module")
def arm64(tmp_path_factory):
    return emulated_arm64(tmp_path_factory.mktemp("arm64"))


@pytest.fixture(scope="module")
def tarball(tmp_path_factory):
    work = tmp_path_factory.mktemp("tarball")
    return Install(unpack(BUILD, "x86_64", work / "unpacked"), work)


@pytest.fixture
def install(request):
    return request.getfixturevalue(request.param)


def through(*ways):
    cases = [pytest.param(way, marks=[pytest.mark.lengthy] if way == "clone" else []) for way in ways]
    return pytest.mark.parametrize("install", cases, indirect=True)


def linked_libraries():
    return re.findall(r"NEEDED +(\S+)", shell(f"objdump -p {PROGRAM}", ROOT))


def owners(libraries):
    patterns = shlex.join(f"*-linux-gnu/{name}" for name in libraries)
    return {line.partition(":")[0] for line in shell(f"dpkg --search {patterns}", ROOT).splitlines()}


@through("deb", "clone", "bare", "arm64")
def test_the_main_job_draws_its_curve(install):
    done = install.run("bench --sweep auto --sweep-duration 50ms --warmup 10ms --json run.json --html run.html")
    assert "Response time against achieved bandwidth" in done.out
    assert "Chart.js v" in (install.work / "run.html").read_text()


@through("deb", "clone", "bare", "arm64")
def test_the_tables_are_inside(install):
    # AMD's PPR gives retired instructions as PMCx0C0.
    [event] = install.run("events ex_ret_instr --cpuid AuthenticAMD-26-2-1 --json -").json["events"]
    assert int(event["config"], 16) == 0xC0


@through("bare", "arm64")
def test_the_glibc_is_the_oldest_and_errors_still_unwind(install):
    loader = next((install.work / "root/lib64").glob("ld-linux-*"))
    emulator = install.enter if "qemu" in install.enter else ""
    assert "version 2.34." in run("--version", prefix=emulator, program=loader).out
    assert "hint: " in install.run("bench --size nonsense", 2).err


@through("bare", "arm64")
def test_the_static_libraries_work(install):
    (install.work / "token").write_text("correct horse battery staple\n")
    with Server("--token-file token", **install.options()) as server:
        line = f"bench {server.address} --token-file token --verify {BRIEF} --hlog run.hlog --require 'rate>0'"
        install.run(line)
    tokens = timed_stream()
    packed = rdf((b"SqttData", 5, struct.pack("<6IQQ", 0, 0, 11, 1, 0, 0, 0, 0), zstd_frame(tokens), len(tokens)))
    [dispatch] = install.run(f"rgp info {save(install.work, packed)} --json -").json["dispatches"]
    assert dispatch["duration_ns"] == 2000


@through("deb", "tarball")
def test_the_agent_serves_with_the_shipped_settings(install):
    with Agent(f"--config {install.prefix}/share/rackgauge/agent.toml", **install.options()) as agent:
        agent.await_state("load", "ok")


@through("deb", "tarball")
def test_each_folder_of_examples_is_installed(install):
    shipped = {str(file.relative_to(ROOT / "examples")) for file in ROOT.glob("examples/*/*")}
    installed = install.shell(f"cd {install.prefix}/share/rackgauge; ls -d */*").split()
    assert "kubernetes/daemonset.yaml" in shipped and shipped <= set(installed)


def test_the_tarball_still_loads_drivers(tarball):
    tarball.run(f"bench --transport urma --verify {BRIEF} --require 'rate>0'", env=standin())


@through("deb", "clone", "tarball")
def test_mesh_finds_its_helper(install):
    launcher = f"{install.enter} {on_this_host(2)}"
    result = mesh(f"--transport shm {BRIEF} --rounds 1", launcher, program=install.program, cwd=install.work)
    assert [(pair["from"], pair["to"], pair["status"]) for pair in result["pairs"]] == [(0, 1, "ok"), (1, 0, "ok")]


@through("deb", "tarball")
@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
def test_one_helper_serves_either_mpi(install, mpi):
    line = f"mesh --hosts localhost,localhost --transport shm {BRIEF} --rounds 1 --json -"
    result = install.run(line, env={"RACKGAUGE_MPIRUN": f"mpirun.{mpi}"}).json
    assert [pair["status"] for pair in result["pairs"]] == ["ok", "ok"]


@through("bare", "arm64")
def test_the_helper_starts_where_there_is_no_mpi_and_says_so(install):
    rank = {"OMPI_COMM_WORLD_RANK": "0", "OMPI_COMM_WORLD_SIZE": "2"}
    assert "libmpi.so.40" in install.run("mesh", 1, program=install.program.with_name("rackgauge-mesh"), env=rank).err


@through("deb", "clone", "tarball")
def test_the_drop_in_names_have_a_folder_of_their_own(install):
    names = re.findall(r"\b(?:ub|urma|ib)_\w+", run("--help").out)
    folder = install.prefix / "libexec/rackgauge/drop-in"
    assert sorted(install.shell(f"ls {folder}").split()) == sorted(names)
    assert "ib_send_lat [OPTIONS] HOST" in install.shell(f"PATH={folder}:$PATH ib_send_lat --help")


def test_only_our_own_names_are_put_on_the_path(deb):
    files = deb.shell("dpkg --listfiles rackgauge rackgauge-mesh librackgauge-dev").split()
    assert sorted(file for file in files if "bin/" in file) == ["/usr/bin/rackgauge", "/usr/bin/rackgauge-mesh"]


def test_what_is_loaded_late_is_only_recommended(deb):
    def field(package, name):
        return set(re.findall(r"(?:^|, )([^ ,]+)", deb.shell(f"dpkg-query -W -f '${{{name}}}' {package}")))

    assert field("rackgauge", "Depends") == owners(linked_libraries())
    assert not any("mpi" in name for name in field("rackgauge", "Depends") | field("rackgauge", "Recommends"))
    assert {"rackgauge", "libopenmpi3"} <= field("rackgauge-mesh", "Depends")

    named = set(shell(r"""grep -rhoP '(?<=")lib[\w-]+\.so\.\d+(?=")' src""", ROOT).split())
    from_vendors = {"liburma.so.0", "libnvidia-ml.so.1", "libcuda.so.1", *(f"libamdhip64.so.{n}" for n in (5, 6, 7))}
    from_vendors |= {"libmpi.so.40", "libmpi.so.12", "libmpich.so.12"}
    assert from_vendors < named and owners(named - from_vendors) <= field("rackgauge", "Recommends")


def test_settings_outlive_an_upgrade_and_a_purge_leaves_nothing(tmp_path):
    with disposable_system(tmp_path) as system:
        settings = "/etc/rackgauge/agent.toml"
        system.shell(f"dpkg -i --no-triggers {MAIN_DEB}; echo '# mine' >>{settings}; dpkg -i --no-triggers {MAIN_DEB}")
        assert system.shell(f"tail -1 {settings}") == "# mine\n"
        assert "install the package rackgauge-mesh" in system.run("mesh", 1).err
        assert system.shell("find /etc/systemd -name 'rackgauge*'") == ""
        system.shell("systemctl --root=/ enable rackgauge-agent; dpkg --purge --no-triggers rackgauge")
        assert system.shell("find changes -name '*rackgauge*'") == ""


@through("deb", "clone", "tarball")
def test_the_unit_names_the_installed_program(install):
    unit = install.prefix / "lib/systemd/system/rackgauge-agent.service"
    prefix = {"usr": "/usr", "moved": install.work / "installed", "unpacked": "/usr/local"}[install.prefix.name]
    assert f"\nExecStart={prefix}/bin/rackgauge agent " in install.shell(f"cat {unit}")
    assert prefix != "/usr" or install.shell(f"systemd-analyze verify {unit} 2>&1") == ""


@through("deb", "clone")
@pytest.mark.parametrize("finder", ["cmake", "pkg-config"])
def test_the_examples_build_against_the_library(install, finder):
    examples = install.prefix / "share/doc/rackgauge/examples"
    # Under /usr, both must find it unaided.
    aid = "" if install.prefix == Path("/usr") else install.prefix
    if finder == "cmake":
        install.shell(f"cmake -S {examples} -B cmake -G Ninja -DCMAKE_PREFIX_PATH={aid}; cmake --build cmake")
    else:
        install.shell(f"""export PKG_CONFIG_PATH={aid and aid / "lib/pkgconfig"}; mkdir pkg-config
            for name in count-region rgp-dispatches; do
              c++ -std=c++20 {examples}/${{name/-/_}}.cpp $(pkg-config --cflags --libs rackgauge) -o pkg-config/$name
            done""")
    # 64 MiB, in huge pages at best.
    assert int(re.search(r"page-faults: (\d+)", install.shell(f"{finder}/count-region")).group(1)) >= 32
    capture = save(install.work, bytes(Capture(shader=0).stream(timed_stream())))
    assert install.shell(f"{finder}/rgp-dispatches {capture} {finder}/copy.rgp").startswith("2000 ns")
    assert info(install.work / finder / "copy.rgp")["clocks"]["shader"]["hz"] == 2000 * MHZ


@through("deb", "tarball", "arm64")
def test_each_command_comes_with_its_man_page_schemas_and_docs(install):
    def listed(folder):
        # The files are there whichever machine the programs are for, so no emulator is needed to list them.
        enter = "" if "qemu" in install.enter else install.enter
        found = shell(f"{enter} find {install.prefix}/share/{folder} -type f -printf '%P\\n'", install.work)
        return {name.removesuffix(".gz") for name in found.split()}

    commands = (STORED / "public/commands.txt").read_text().split()
    assert install.run("--version").out == run("--version").out
    offered = set(re.findall(r"\w+", install.run("--help").out))
    assert {word for command in commands for word in command.split("-")} <= offered
    assert {f"rackgauge-{command}.1" for command in commands} <= listed("man/man1")
    pages = {str(page.relative_to(ROOT / "docs")) for page in ROOT.glob("docs/**/*.md")}
    schemas = {f"schemas/{schema.name}" for schema in SCHEMAS.iterdir()}
    assert {"tutorial.md", "schemas/link.json"} <= pages | schemas <= listed("doc/rackgauge/docs")


@through("deb", "bare", "arm64")
def test_a_node_is_checked(install):
    node = Node.server(install.work / "node", gpu=None)
    node.take_down("mlx5_1")
    assert codes(install.run(f"check {node.flags} --json -", 3).json) == ["port-down"]


@through("tarball", "arm64")
def test_the_tarball_has_the_licence_of_all_that_is_linked_in(install):
    licences = {file.name for file in (install.prefix / "share/doc/rackgauge/licences").iterdir()}
    stems = {re.match(r"[a-z+]+", name).group() for name in linked_libraries()} - {
        "libc",
        "libm",
        "libgcc",
        "libstdc++",
    }
    assert owners(f"{stem}.so" for stem in stems) | {"libstdc++6", "libjs-chart.js", "LGPL-3"} <= licences


def test_a_program_that_needs_a_newer_glibc_is_not_packed():
    refused = run(f"{BUILD} too-new 2.33", 1, program=ROOT / "packaging/portable/make-tarball")
    assert "needs GLIBC_2.34" in refused.err and not list((BUILD / "packages").glob("too-new*"))
