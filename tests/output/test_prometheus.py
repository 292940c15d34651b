import json
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support import PMUTOP, pmutop

CONFIG = """
global: {scrape_interval: 200ms}
scrape_configs: [{job_name: pmutop, static_configs: [{targets: ["%s"]}]}]
"""


def get(url):
    with build_opener(ProxyHandler({})).open(url, timeout=5) as response:
        return response.read().decode()


@contextmanager
def running(*command):
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for(process, words):
    return next(line for line in process.stderr if words in line).split()[-1]


def test_totals_units_and_names_as_labels(tmp_path):
    name = 'e"v\\[x]'
    rows = (
        f"3,,{name},9,100.00",
        "1500.00,msec,task-clock,9,100.00",
        "<not counted>,,cycles,0,100.00",
        f"4,,{name},9,50.00",
    )
    (tmp_path / "f").write_text("".join(f"0.00{n}000000,{row},,\n" for n in (1, 2) for row in rows))
    with running(*PMUTOP, "replay", tmp_path / "f", "--prometheus", "0") as process:
        url = wait_for(process, "serving")
        wait_for(process, "has ended")
        text = get(url)
    assert url.startswith("http://127.0.0.1:")
    samples = [
        sample for family in text_string_to_metric_families(text) for sample in family.samples
    ]
    totals = {
        (s.name, s.labels.get("event"), s.labels.get("copy")): s.value
        for s in samples
        if s.name.endswith("_total")
    }
    assert totals == {
        ("pmutop_measured_seconds_total", None, None): 0.002,
        ("pmutop_events_total", name, None): 6,
        ("pmutop_events_total", name, "2"): 8,
        ("pmutop_event_seconds_total", "task-clock", None): 3,
    }
    assert {(s.labels["source"], s.labels["simulated"]) for s in samples} == {("replay", "false")}
    if shutil.which("promtool"):
        subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)


def test_a_port_that_is_taken_or_no_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        run = pmutop("--prometheus", str(taken.getsockname()[1]))
    assert (run.returncode, "cannot listen" in run.stderr) == (1, True)
    assert pmutop("--prometheus", "localhost:http").returncode == 2


@pytest.mark.skipif(not shutil.which("prometheus"), reason="needs Debian's prometheus")
def test_prometheus_itself_finds_the_rate_of_cycles(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    options = ["--scenario", "compute", "--cpus", "2", "-e", "cycles", "-I", "50"]
    # Over the source's own time, so that a slow machine does not change the answer.
    rate = 'rate(pmutop_events_total{simulated="true"}[9s])'
    rate += " / ignoring(event, pmu, scope) rate(pmutop_measured_seconds_total[9s])"
    with running(*PMUTOP, *options, "--prometheus", "0") as exporter:
        (tmp_path / "config").write_text(CONFIG % wait_for(exporter, "serving").split("/")[2])
        flags = {
            "config.file": tmp_path / "config",
            "storage.tsdb.path": tmp_path,
            "web.listen-address": address,
        }
        with running("prometheus", *(f"--{flag}={value}" for flag, value in flags.items())):
            results, deadline = [], time.monotonic() + 45
            while len(results) < 5 and time.monotonic() < deadline:
                time.sleep(0.3)
                with suppress(OSError):
                    answer = get(f"http://{address}/api/v1/query?{urlencode({'query': rate})}")
                    results += json.loads(answer)["data"]["result"]
    assert float(results[-1]["value"][1]) == pytest.approx(2 * 2.9e9, rel=0.15)
