"""`vllm serve`, as the manual starts it, and vLLM without the plug-in."""

import concurrent.futures
import contextlib
import json
import os
import runpy
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import pytest
from engines import SMOL, answer, smol_answers, smol_requests
from vllm.platforms import current_platform

CLIENT = Path(__file__).parents[3] / "docs/examples/check_answer.py"
START_SECONDS = 900


def wait_for(server, port):
    deadline = time.monotonic() + START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.25)
    pytest.fail("the server did not start")


@contextlib.contextmanager
def serving(folder):
    if current_platform.is_cpu():
        # The command looks up its release under the name vllm, which this build does not have.
        (record := folder / "vllm-0+cpu.dist-info").mkdir()
        (record / "METADATA").write_text("Name: vllm\nVersion: 0+cpu\n")
    paths = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "vllm.entrypoints.cli.main", "serve", SMOL]
    command += ["--host=127.0.0.1", f"--port={port}", "--max-model-len=256", "--block-size=32"]
    command += ["--max-num-batched-tokens=48", "--max-num-seqs=40", "--kv-cache-memory-bytes=64M"]
    command += ["--gpu-memory-utilization=0.05"]
    environment = os.environ | {"PYTHONPATH": paths}
    with subprocess.Popen(command, env=environment, start_new_session=True) as server:
        try:
            wait_for(server, port)
            yield f"http://127.0.0.1:{port}"
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)


def ask(address, request):
    body = request.options() | dict(model=SMOL, prompt=request.prompt, return_token_ids=True)
    headers = {"Content-Type": "application/json"}
    post = urllib.request.Request(f"{address}/v1/completions", json.dumps(body).encode(), headers)
    with urllib.request.urlopen(post, timeout=START_SECONDS) as response:
        (choice,) = json.load(response)["choices"]
    return answer(choice["token_ids"], choice["logprobs"]["token_logprobs"])


def test_server(tmp_path, monkeypatch, capsys):
    given, wanted = smol_requests(), smol_answers()
    with serving(tmp_path) as address, concurrent.futures.ThreadPoolExecutor(len(given)) as pool:
        assert ask(address, given[0]) == wanted[0]
        assert list(pool.map(ask, [address] * len(given), given)) == wanted
        arguments = [SMOL, "Once upon a time", f"--server={address}", "--tokens=8"]
        monkeypatch.setattr(sys, "argv", [CLIENT.name, *arguments])
        runpy.run_path(str(CLIENT))
    assert "All 8 tokens and their log-probabilities" in capsys.readouterr().out


def test_vllm_alone_differs(tmp_path):
    """It is the same model, so the first greedy token's log-probability is near."""
    given, wanted = smol_requests(), smol_answers()
    script, result = Path(__file__).with_name("engines.py"), tmp_path / "answers.json"
    subprocess.run(
        [sys.executable, script, result], env=os.environ | {"ISOBIT_VLLM": "0"}, check=True
    )
    found = json.loads(result.read_text())
    for request, ours, theirs in zip(given, wanted, found, strict=True):
        assert len(theirs[0]) == len(ours[0]) and theirs[1] != ours[1]
        if request.temperature == 0:
            assert float.fromhex(theirs[1][0]) == pytest.approx(float.fromhex(ours[1][0]), abs=0.5)
