"""--ssh, through a script that stands in for ssh, and through a real sshd in a network namespace."""

import fcntl
import os
import pty
import select
import shutil
import signal
import socket
import subprocess
import termios
from pathlib import Path

import pytest
from harness import BRIEF, PATIENCE_S, PROGRAM, Process, bench, free_port, is_running, run, symlink_target, wait_for

RUN_IT = 'shift; exec sh -c "$*"'
NEAR, FAR = (f"rackgauge-{os.getpid()}-ssh-{end}" for end in ("near", "far"))
ON_NEAR = f"ip netns exec {NEAR}"


def script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return str(path)


@pytest.fixture
def through(tmp_path):
    """Options for a client whose ssh is a script with that body. It has no terminal to prompt on."""

    def options(body):
        ssh = script(tmp_path / "stand-in", f"cd {tmp_path}; echo $$ >pid; PATH={tmp_path}:/usr/bin:/bin\n{body}")
        return {"env": {"RACKGAUGE_SSH": ssh}, "start_new_session": True}

    return options


def test_the_server_needs_its_token_which_is_only_on_standard_input(through, tmp_path):
    body = """echo "$#:$1" >arguments; printf 'Welcome\\nno line feed'; echo noise >&2
        read token; echo $token >token; shift; (echo $token; cat) | sh -c "echo \\$\\$ >server; exec $*" """
    port = free_port()
    with Process(f"bench me@127.0.0.1:{port} --ssh --qps 100 --wait sleep --duration 50", **through(body)) as client:
        client.await_text("achieved")
        token, server = ((tmp_path / name).read_text().strip() for name in ("token", "server"))
        assert len(token) == 32
        for pid in (client.pid, server, (tmp_path / "pid").read_text().strip()):
            assert not any(
                token.encode() in Path(f"/proc/{pid}/{part}").read_bytes() for part in ("cmdline", "environ")
            )
        assert "token" in bench(f"127.0.0.1:{port} {BRIEF}", 1)["error"]["message"]
        client.signal(signal.SIGKILL)
        wait_for(lambda: not is_running(server), "the server to end")
    assert (tmp_path / "arguments").read_text() == "2:me@127.0.0.1\n"


def test_the_client_answers_when_it_is_asked_for_a_sign_of_life(through, tmp_path):
    body = """(timeout 60 sh -c 'until [ -e ask ]; do sleep 0.01; done'; echo 'rackgauge-ssh: asking') &
        shift; tee input | sh -c "$*" """
    with Process("bench 127.0.0.1 --ssh --qps 100 --wait sleep --duration 50", **through(body)) as client:
        client.await_text("achieved")
        lines = (tmp_path / "input").read_text().count("\n")
        (tmp_path / "ask").touch()
        wait_for(lambda: (tmp_path / "input").read_text().count("\n") > lines, "an answer")


def test_our_own_path_serves_whatever_it_is_called_and_nothing_is_left(through, tmp_path):
    program = tmp_path / "it's a $path \\ !"
    shutil.copy(PROGRAM, program)
    assert bench("localhost --ssh --iters 100", program=program, **through(RUN_IT))["steps"][0]["peer_ops"] == 100
    assert not is_running((tmp_path / "pid").read_text().strip())


OLDER = """[ $1 = --version ] && exec {} --version
echo 'rackgauge: The following argument was not expected: --for-ssh' >&2; exit 2"""


@pytest.mark.parametrize(
    ("body", "on_path", "cause", "remedy"),
    [
        (f'shift; sh -c "$(echo "$*" | sed \'s#{PROGRAM}#/absent#\')"', None, "not found", "install"),
        (RUN_IT, "echo rackgauge 0.0.9", "0.0.9", "same release"),
        (RUN_IT, OLDER.format(PROGRAM), "different release", "same release"),
        (RUN_IT, "echo no libfmt >&2; exit 127", "no libfmt", "libraries"),
        ("echo 'Permission denied (publickey).' >&2; exit 255", None, "Permission denied", "ssh 127.0.0.1 true"),
        ("echo 'This account is not available.'", None, "started no server", "forced command"),
        (f"{RUN_IT} </dev/null", None, "no token", "StdinNull"),
        ("trap '' TERM; sleep 1000", None, "did not log in", "--timeout"),
    ],
    ids=["missing", "other-version", "older", "broken", "refused", "no-shell", "no-input", "hanging"],
)
def test_a_failure_to_start_is_in_the_result(through, tmp_path, body, on_path, cause, remedy):
    if on_path:
        script(tmp_path / "rackgauge", on_path)
    result = bench("127.0.0.1 --ssh --timeout 100ms", 1, **through(body))
    assert (result["status"], result["error"]["phase"]) == ("failed", "connect")
    assert cause in result["error"]["message"]
    assert remedy in result["error"]["hint"]
    assert not is_running((tmp_path / "pid").read_text().strip())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_hanging_ssh_ends_with_its_client(through, tmp_path, number):
    with Process("bench 127.0.0.1 --ssh --timeout 1h --json -", **through("touch up; exec sleep 1000")) as client:
        wait_for((tmp_path / "up").exists, "ssh to start")
        client.signal(number)
        wait_for(lambda: not is_running((tmp_path / "pid").read_text().strip()), "ssh to end")
        if number == signal.SIGINT:
            assert client.finish(130).json["status"] == "interrupted"


def test_a_port_in_use_and_a_missing_ssh_are_named(through):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        error = bench(f"127.0.0.1:{taken.getsockname()[1]} --ssh", 1, **through(RUN_IT))["error"]
    assert "in use" in error["message"]
    assert "RACKGAUGE_SSH" in bench("127.0.0.1 --ssh", 1, env={"RACKGAUGE_SSH": "/absent"})["error"]["hint"]
    assert "not a host" in run("bench --ssh -- -v", 2, env={"RACKGAUGE_SSH": "/absent"}).err


def test_a_server_serves_run_after_run_until_its_client_falls_silent(token):
    with Process("serve --for-ssh --port 0 --timeout 2", stdin=subprocess.PIPE) as server:
        server.popen.stdin.write(token.read_bytes())
        server.popen.stdin.flush()
        port = server.await_text(r"listening \d+ (\d+)\n").group(1)
        for _ in range(2):
            os.write(server.popen.stdin.fileno(), b"\n")
            bench(f"127.0.0.1:{port} --token-file {token} {BRIEF}")
        assert "asking" in server.finish().out


def shell(line):
    return subprocess.run(line, shell=True, check=True, timeout=PATIENCE_S, stdout=subprocess.PIPE, text=True).stdout


def servers_on_far():
    return [pid for pid in shell(f"ip netns pids {FAR}").split() if symlink_target(f"/proc/{pid}/exe") == str(PROGRAM)]


@pytest.fixture
def sshd(tmp_path):
    """Options for a client on NEAR. FAR is 192.0.2.2, and the 'ssh' on the PATH reads our configuration."""
    for name in ("host", "user"):
        shell(f"ssh-keygen -q -t ed25519 -N '' -f {tmp_path}/{name}")
    (tmp_path / "known").write_text(f"* {(tmp_path / 'host.pub').read_text()}")
    (tmp_path / "ssh_config").write_text(
        f"Host alias\nHostName 192.0.2.2\nHost *\nIdentityFile {tmp_path}/user\nIdentityAgent none\n"
        f"UserKnownHostsFile {tmp_path}/known\nUpdateHostKeys no\n"
    )
    (tmp_path / "sshd_config").write_text(
        f"HostKey {tmp_path}/host\nAuthorizedKeysFile {tmp_path}/user.pub\nStrictModes no\nPidFile none\n"
        f"PasswordAuthentication no\nBanner {tmp_path}/known\n"
    )
    script(tmp_path / "ssh", f'exec /usr/bin/ssh -F {tmp_path}/ssh_config "$@"')
    start = f"mount -t tmpfs none /run && mkdir /run/sshd && exec /usr/sbin/sshd -De -f {tmp_path}/sshd_config"
    shell(f"ip netns add {NEAR} && ip netns add {FAR}")
    try:
        shell(f"ip -n {NEAR} link add cable type veth peer name cable netns {FAR}")
        for number, name in enumerate((NEAR, FAR), 1):
            shell(f"ip -n {name} address add 192.0.2.{number}/24 dev cable && ip -n {name} link set cable up")
        with Process(f"-c '{start}'", prefix=f"ip netns exec {FAR}", program="sh") as daemon:
            daemon.await_text("listening on")
            yield {"prefix": ON_NEAR, "env": {"PATH": f"{tmp_path}:{os.environ['PATH']}", "RACKGAUGE_SSH": ""}}
    finally:
        # After a pulled cable, sshd's child would wait for hours.
        for pid in shell(f"ip netns pids {FAR}").split():
            subprocess.run(["kill", "-KILL", pid], check=False, timeout=PATIENCE_S)
        shell(f"ip netns delete {NEAR}; ip netns delete {FAR}")


@pytest.mark.namespaces
@pytest.mark.parametrize("host", ["root@192.0.2.2", "alias"])
def test_a_real_sshd_starts_the_server(sshd, host):
    result = bench(f"{host} --ssh --verify --iters 100", **sshd)
    assert result["steps"][0]["peer_ops"] == 100
    assert result["peer"]["address"].startswith("192.0.2.2:")
    wait_for(lambda: not servers_on_far(), "the server to end")


@pytest.mark.namespaces
@pytest.mark.parametrize("loss", ["killed", "cut off"])
def test_the_server_ends_when_its_client_is_lost(sshd, loss):
    with Process("bench 192.0.2.2 --ssh --qps 100 --wait sleep --duration 50 --timeout 2", **sshd) as client:
        client.await_text("achieved")
        assert len(servers_on_far()) == 1
        if loss == "killed":
            client.signal(signal.SIGKILL)
        else:
            shell(f"ip -n {FAR} link set cable down")
            client.finish(1)
        wait_for(lambda: not servers_on_far(), "the server to end")


@pytest.mark.namespaces
def test_a_firewall_that_lets_only_ssh_in_is_named(sshd):
    chain = "chain in { type filter hook input priority 0; tcp dport != 22 drop; }"
    shell(f"ip netns exec {FAR} nft 'table inet wall {{ {chain}; }}'")
    error = bench("192.0.2.2 --ssh --timeout 1", 1, **sshd)["error"]
    assert (error["phase"], error["code"], "--port" in error["hint"]) == ("connect", "timeout", True)
    wait_for(lambda: not servers_on_far(), "the server to end")


@pytest.mark.namespaces
def test_ssh_can_ask_for_a_passphrase_on_the_terminal(sshd, tmp_path):
    shell(f"ssh-keygen -q -p -P '' -N sesame -f {tmp_path}/user")
    keyboard, terminal = pty.openpty()
    attach = {"start_new_session": True, "preexec_fn": lambda: fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)}
    with Process("bench 192.0.2.2 --ssh --iters 10", **sshd, **attach) as client:
        prompt = b""
        while b"passphrase" not in prompt:
            assert select.select([keyboard], [], [], PATIENCE_S)[0], client.err
            prompt += os.read(keyboard, 1000)
        os.write(keyboard, b"sesame\n")
        client.finish()
    os.close(keyboard)
    os.close(terminal)
