import json

import pytest

from pmutop.chips import chip_names, load_chip
from pmutop.chips.pmus import SLOW_LOADS, core_pmu
from pmutop.sim.scenarios.phases import builtin_code
from pmutop.sim.workload.signals import rates_of
from tests.support import shared

# perf gives these fixed-counter events their GP codes, where Intel's files have pseudo-encodings.
PERFS_OWN = {"inst_retired.any", "cpu_clk_unhalted.thread"}


def intel_encoding(event):
    fields = {
        "EventCode": 0,
        "UMask": 8,
        "EdgeDetect": 18,
        "AnyThread": 21,
        "Invert": 23,
        "CounterMask": 24,
    }
    config = sum(
        int(event.get(key, "0").split(",")[0], 0) << shift for key, shift in fields.items()
    )
    return config, int(event["MSRValue"], 0)


@pytest.mark.parametrize(
    ("name", "file"),
    [("skylake-sp", "skylakex"), ("icelake-sp", "icelakex"), ("sapphirerapids", "sapphirerapids")],
)
def test_the_table_agrees_with_intels_files(name, file):
    published = json.loads(shared(f"data/perfmon/{file}_core.json").read_text())["Events"]
    encodings = {event["EventName"].lower(): intel_encoding(event) for event in published}
    chip = load_chip(name)
    ours = {
        name: (event.config, event.config1)
        for name, event in core_pmu(chip, chip.cores[0]).events.items()
        if "." in name and name not in PERFS_OWN
    }
    assert len(ours) > 50
    assert ours == {name: encodings.get(name) for name in ours}


@pytest.mark.parametrize("name", chip_names())
def test_every_signal_has_a_rate_and_each_encoding_one_meaning(name):
    chip = load_chip(name)
    for core in chip.cores:
        pmu, meanings = core_pmu(chip, core), {}
        rates = rates_of(builtin_code()["plain"], core)
        for event in (*pmu.events.values(), *pmu.unnamed):
            assert set(event.signal.split("+")) <= {*rates, SLOW_LOADS, ""}, event.name
            assert meanings.setdefault((event.config, event.config1), event.signal) == event.signal
