"""rackgauge as its users get it. Each way has a mount namespace or a folder of its own, so the host stays as it is."""

import contextlib
import os
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from harness import BUILD, Process, run

ROOT = Path(__file__).resolve().parents[2]
CLIENTS = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "rackgauge/clients"
# For a compiler whose cache is empty.
BUILD_PATIENCE_S = 3600


@dataclass
class Install:
    prefix: Path
    work: Path  # Outside the checkout, and the same folder inside the namespace.
    enter: str = ""  # What goes in front of a command.

    @property
    def program(self):
        return self.prefix / "bin/rackgauge"

    def options(self):
        return {"prefix": self.enter, "program": self.program, "cwd": self.work}

    def run(self, line, status=0, **options):
        return run(line, status, **self.options() | options)

    def shell(self, script):
        return shell(f"{self.enter} bash -ec {shlex.quote(script)}", self.work)


def shell(line, folder):
    done = subprocess.run(line, shell=True, cwd=folder, capture_output=True, text=True, timeout=BUILD_PATIENCE_S)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@contextlib.contextmanager
def mount_namespace(script):
    """Runs the script in a new one, and gives the words that enter it."""
    line = shlex.join(["--mount", "--propagation=private", "sh", "-ec", f"{script}\necho mounted\nexec cat"])
    with Process(line, program="unshare", stdin=subprocess.PIPE) as holder, holder.popen.stdin:
        holder.await_text("mounted\n")
        yield f"nsenter --mount --target {holder.pid}"


@contextlib.contextmanager
def disposable_system(work):
    """This system, with whatever is written to its /usr, /etc and /var kept apart."""
    script = f"""mkdir {work}/changes
        mount -t tmpfs tmpfs {work}/changes
        for top in usr etc var; do
          mkdir -p {work}/changes/$top/upper {work}/changes/$top/work
          mount -t overlay overlay /$top \
            -o lowerdir=/$top,upperdir={work}/changes/$top/upper,workdir={work}/changes/$top/work
        done"""
    with mount_namespace(script) as enter:
        yield Install(Path("/usr"), work, f"{enter} env --chdir={work}")


def unpack(build, machine, folder):
    [tarball] = (build / "packages").glob(f"rackgauge-*-linux-{machine}.tar.gz")
    folder.mkdir(parents=True)
    shell(f"tar -xf {tarball} --strip-components=1", folder)
    return folder


def copy_old_glibc(platform, root):
    """The three files of glibc 2.34, and nothing else."""
    [source] = (CLIENTS / f"sysroot_{platform}=2.34").glob("*-conda-linux-gnu/sysroot/lib64")
    (root / "lib64").mkdir(parents=True)
    (root / "lib").symlink_to("lib64")
    for file in (*source.glob("ld-linux-*"), source / "libc.so.6", source / "libm.so.6"):
        shutil.copy(file, root / "lib64")


@contextlib.contextmanager
def bare_root(work):
    root = work / "root"
    copy_old_glibc("linux-64", root)
    unpack(BUILD, "x86_64", root / "opt/rackgauge")
    script = f"""cd {root}
        mkdir -p proc sys dev .{work}
        mount -t proc proc proc
        mount --rbind /sys sys
        mount --rbind /dev dev
        mount --bind {work} .{work}"""
    with mount_namespace(script) as enter:
        yield Install(Path("/opt/rackgauge"), work, f"{enter} unshare --root={root} --wd={work}")


def emulated_arm64(work):
    copy_old_glibc("linux-aarch64", work / "root")
    build = Path(os.environ.get("RACKGAUGE_ARM64_BUILD", ROOT / "build-arm64"))
    return Install(unpack(build, "aarch64", work / "unpacked"), work, f"qemu-aarch64 -L {work}/root")


def installed_clone(work):
    """Built with the flags of BUILD, so that the compiler's cache serves. The clone is gone before anything runs."""
    strict = "RACKGAUGE_WERROR:BOOL=ON" in (BUILD / "CMakeCache.txt").read_text()
    shell(
        f"""git clone --quiet --depth 1 {ROOT.as_uri()} clone &&
        clone/scripts/build -DRACKGAUGE_WERROR={"ON" if strict else "OFF"} &&
        cmake --install clone/build --prefix installed && mv installed moved && rm -rf clone""",
        work,
    )
    return Install(work / "moved", work)
