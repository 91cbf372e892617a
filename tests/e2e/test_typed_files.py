"""Tokens, configs and tables that would be misread, or waited for, if they were taken as they come."""

import os
import shutil
import signal
import subprocess

import pytest
from cpus import ZEN3
from harness import PATIENCE_S, Process, Server, bench, run, wait_for
from jobs import STORED


def test_a_token_may_come_through_a_pipe_in_pieces(token, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    script = "{ printf 'correct horse '; sleep 0.1; echo battery staple; } > pipe"
    with Server(f"--token-file {token}") as server, subprocess.Popen(["sh", "-c", script], cwd=tmp_path) as writer:
        try:
            assert bench(f"{server.address} --token-file {tmp_path}/pipe --iters 3 --warmup 0")["steps"][0]["ops"] == 3
            writer.wait(PATIENCE_S)
        finally:
            writer.kill()


def test_ctrl_c_ends_the_wait_for_a_token(tmp_path):
    os.mkfifo(tmp_path / "pipe")

    def has_opened_it():
        try:
            return os.open(tmp_path / "pipe", os.O_WRONLY | os.O_NONBLOCK)
        except OSError:
            return None

    with Process(f"bench --token-file {tmp_path}/pipe") as client, open(wait_for(has_opened_it, "a reader"), "wb"):
        client.signal(signal.SIGINT)
        client.finish(130)


@pytest.mark.parametrize("name", [r"a\u0000b", r"logs\today"])
def test_an_escape_in_a_config_does_not_choose_another_file(tmp_path, name):
    (tmp_path / "agent.toml").write_text(f'listen = "off"\nrecord = "{name}"')
    assert "line 2: record has a control character" in run("agent --config agent.toml", 2, cwd=tmp_path).err


def test_spaces_round_a_setting_are_not_part_of_it(tmp_path):
    (tmp_path / "agent.toml").write_text('listen = "off "\nsocket = " off"\nno-kineto = true\nrecord = "run.jsonl "')
    with Process("agent --config agent.toml --only load", cwd=tmp_path) as agent:
        agent.await_text("ready, with")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["agent.toml", "run.jsonl"]


@pytest.mark.parametrize("text", ["", "Family-model,Version,Filename\n", "core,sample,v1,AuthenticAMD-25-1\n"])
def test_a_mapfile_that_names_no_cpu_is_called_damaged(tmp_path, text):
    shutil.copytree(STORED / "tables", tmp_path, dirs_exist_ok=True)
    (tmp_path / "x86/mapfile.csv").write_text(text)
    assert "mapfile.csv: no line has a CPU's id" in run(f"events made --tables {tmp_path} --cpuid {ZEN3}", 1).err
