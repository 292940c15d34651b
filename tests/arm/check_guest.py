"""live beside perf, on Linux's own driver of an emulated Arm PMU: `make test-arm`."""

import csv
import json
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

HERE = Path(__file__).parent
PERIOD = 170_003
CYCLES_AN_INSTRUCTION = 2


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guest")
    assert shutil.which("aarch64-linux-gnu-g++"), "install Debian's g++-aarch64-linux-gnu"
    program = ["-static", "-O0", "-o", folder / "two_callers", HERE / "two_callers.cpp"]
    subprocess.run(["aarch64-linux-gnu-g++", *program], check=True)
    shutil.copy(HERE / "runs.sh", folder)
    subprocess.run([HERE / "guest", "-o", folder, "sh runs.sh"], cwd=HERE.parents[1], check=True)
    return folder


def frames(out, name):
    return [json.loads(line) for line in (out / f"{name}.json").read_text().splitlines()]


def counters(out, name):
    return frames(out, name)[-1]["counters"]


def perf_counts(out, name):
    rows = [row for row in csv.reader((out / f"{name}.csv").open()) if len(row) > 4 and row[2]]
    return [int(row[0]) if row[0].isdigit() else None for row in rows]


@pytest.fixture(scope="module")
def instructions(out):
    return perf_counts(out, "exact")[0]


@pytest.mark.parametrize("name", ["exact", "unprivileged"])
def test_counts_that_ran_all_the_time_are_exact_and_equal_perfs(out, name):
    rows = counters(out, name)
    assert [row["status"] for row in rows] == ["exact", "exact"]
    assert [row["value"] for row in rows] == pytest.approx(perf_counts(out, name), rel=1e-3)


def test_multiplexed_counts_are_scaled_as_perfs_are(out, instructions):
    rows = counters(out, "multiplexed")
    assert {row["status"] for row in rows} == {"scaled"}
    assert [row["value"] for row in rows] == pytest.approx([instructions] * 10, rel=0.05)
    assert perf_counts(out, "multiplexed") == pytest.approx([instructions] * 10, rel=0.05)
    assert sum(row["running"] for row in rows) == pytest.approx(6, rel=0.02)


def test_the_members_of_a_group_run_together(out):
    rows = counters(out, "groups")
    assert len({row["running"] for row in rows[2:7]}) == 1
    assert 0 < rows[2]["running"] < 1
    assert rows[0]["value"] / rows[1]["value"] == pytest.approx(0.5, rel=1e-3)


def test_a_pinned_event_is_exact_among_multiplexed_ones(out, instructions):
    pinned, *others = counters(out, "pinned")
    assert (pinned["status"], pinned["value"]) == ("exact", pytest.approx(instructions, rel=1e-3))
    assert {row["status"] for row in others} == {"scaled"}


def test_no_member_of_a_group_that_is_too_large_gets_a_value_where_perf_has_none(out):
    assert not any(perf_counts(out, "oversized"))
    assert {row["value"] for row in counters(out, "oversized")} == {None}


def test_there_is_a_sample_for_each_period_as_with_perf(out, instructions):
    [sampled] = frames(out, "sampling")[-1]["samples"]
    by_perf = int((out / "perf-samples.txt").read_text())
    assert sampled["count"] == pytest.approx(
        CYCLES_AN_INSTRUCTION * instructions / PERIOD, rel=0.03
    )
    assert sampled["count"] == pytest.approx(by_perf, rel=0.03)
    assert frames(out, "replayed")[-1]["samples"][0]["count"] == by_perf


def test_a_multiplexed_sampler_is_scaled(out, instructions):
    row = counters(out, "multiplexed-sampling")[0]
    assert row["status"] == "scaled"
    assert row["value"] == pytest.approx(CYCLES_AN_INSTRUCTION * instructions, rel=0.05)


@pytest.mark.parametrize("name", ["live", "replay"])
def test_the_callers_of_the_hot_leaf_are_three_to_one(out, name):
    callers = Counter()
    for line in (out / f"{name}.folded").read_text().splitlines():
        stack, count = line.rsplit(" ", 1)
        if stack.endswith("app::Grid<long>::leaf"):
            callers[stack.split(";")[-2]] += int(count)
    ratio = callers["app::Grid<long>::heavy"] / callers["app::Grid<long>::light"]
    assert ratio == pytest.approx(3, rel=0.05)


def test_a_metric_adds_its_events(out):
    values = {row["name"]: row["value"] for row in frames(out, "metric")[-1]["metrics"]}
    assert values["ipc"] == pytest.approx(0.5, rel=0.01)


def test_a_metric_has_a_value_or_a_reason(out):
    rows = frames(out, "topdown")[-1]["metrics"]
    assert len(rows) > 1
    assert all(row["value"] is not None or row["reason"] for row in rows)


def test_the_whole_system_is_watched_with_no_options(out):
    first, second = frames(out, "system")
    assert [first["interval_s"], second["interval_s"]] == pytest.approx([0.5, 0.5], rel=0.1)
    assert {row["status"] for row in second["counters"]} <= {"exact", "scaled"}


def test_a_user_whom_the_kernel_refuses_is_told_why(out):
    assert "perf_event_paranoid" in (out / "refused.txt").read_text()
