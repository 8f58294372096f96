"""The presets and tune() count the CPUs that the process may use."""

import os

import pytest
from support import assert_exits_cleanly

import tpool
from tpool._support import cpus

V1, V2 = "cgroup cgroup rw,cpu,cpuacct", "cgroup2 cgroup2 rw"


def v1_quota(directory, quota):
    return {f"{directory}/cpu.cfs_quota_us": quota, f"{directory}/cpu.cfs_period_us": "100\n"}


# /proc/self/cgroup, the mount's root and type, the files below it, and the count on 16 CPUs.
LAYOUTS = {
    "v2": ("0::/", "/", V2, {"cpu.max": "300 100\n"}, 3),
    "v2 unlimited": ("0::/", "/", V2, {"cpu.max": "max 100\n"}, 16),
    "rounded up": ("0::/", "/", V2, {"cpu.max": "10 100"}, 1),
    "above the machine": ("0::/", "/", V2, {"cpu.max": "9900 100"}, 16),
    "v2 parent": ("0::/a/b", "/", V2, {"a/cpu.max": "250 100", "a/b/cpu.max": "800 100"}, 3),
    "v2 sibling": ("0::/a", "/", V2, {"b/cpu.max": "100 100"}, 16),
    "v1": ("3:cpuset:/x\n2:cpu,cpuacct:/a\n0::/", "/", V1, v1_quota("a", "200\n"), 2),
    "v1 parent": ("2:cpu:/a/b", "/", V1, v1_quota("a", "400") | v1_quota("a/b", "-1"), 4),
    "container": ("2:cpu:/docker/id/a", "/docker/id", V1, v1_quota("a", "200"), 2),
    "host's path": ("0::/../other", "/", V2, {"cpu.max": "500 100"}, 5),
    "malformed": ("what\n0::/", "/", V2, {"cpu.max": "1 0"}, 16),
    "no cgroups": ("", "/", "tmpfs tmpfs rw", {}, 16),
}


@pytest.fixture
def lay_out(tmp_path, monkeypatch):
    monkeypatch.setattr(cpus, "_PROC", tmp_path)
    monkeypatch.setattr(os, "process_cpu_count", lambda: 16, raising=False)

    def write(groups, root, kind, files):
        (tmp_path / "cgroup").write_text(groups + "\n")
        point = f"{tmp_path}/the\\040mount"
        (tmp_path / "mountinfo").write_text(f"37 36 0:33 {root} {point} rw shared:1 - {kind}\n")
        for name, text in files.items():
            path = tmp_path / "the mount" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)

    return write


@pytest.mark.parametrize("name", LAYOUTS)
def test_presets_follow_the_quota_and_the_default_size_does_not(lay_out, name):
    *layout, count = LAYOUTS[name]
    lay_out(*layout)
    assert (tpool.cpu_bound().max_workers, tpool.io_bound().max_workers) == (count + 1, 2 * count)
    assert tpool.Executor().max_workers == 20


def test_tune_follows_the_quota(lay_out):
    lay_out(*LAYOUTS["v2"][:-1])
    assert tpool.tune(int, workers=[1], duration=0.01, repeats=1, progress=False).cpus == 3


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_presets_follow_the_affinity():
    program = """
        import os, tpool
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        print(tpool.cpu_bound().max_workers)
    """
    assert assert_exits_cleanly(program) == "2\n"
