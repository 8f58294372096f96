"""How many CPUs the process may use."""

import math
import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_PROC = Path("/proc/self")


def standard_cpu_count() -> int:
    """Return the count that the standard pool sizes itself by on this version of Python."""
    return getattr(os, "process_cpu_count", os.cpu_count)() or 1


def usable_cpu_count() -> int:
    """Return the least of the standard count, the affinity and the cgroup quotas, rounded up."""
    limits: list[float] = [standard_cpu_count(), *_cgroup_quotas()]
    # process_cpu_count() has counted the affinity, unless `-X cpu_count` overrides it on purpose.
    if hasattr(os, "sched_getaffinity") and not hasattr(os, "process_cpu_count"):
        limits.append(len(os.sched_getaffinity(0)))
    return math.ceil(min(limits))


def _cgroup_quotas() -> Iterator[float]:
    """Yield the quota, in CPUs, of the process's cgroup and of each visible ancestor."""
    groups = _cpu_cgroups()
    for filesystem, root, mount_point in _cpu_mounts():
        group = groups.get(filesystem)
        if group is None:
            continue
        # A container may be shown the host's path, yet have only its own group mounted.
        is_below_root = group.is_relative_to(root) and ".." not in group.parts
        relative = group.relative_to(root) if is_below_root else PurePosixPath()
        for directory in (relative, *relative.parents):
            if quota := _quota_in(mount_point / directory):
                yield quota


def _cpu_cgroups() -> dict[str, PurePosixPath]:
    """Return the process's group by type of filesystem: "cgroup" (v1) and "cgroup2"."""
    groups = {}
    for controllers, path in re.findall(r"^\d+:([^:\n]*):(.*)$", _read(_PROC / "cgroup"), re.M):
        if not controllers:
            groups["cgroup2"] = PurePosixPath(path)
        elif "cpu" in controllers.split(","):
            groups["cgroup"] = PurePosixPath(path)
    return groups


def _cpu_mounts() -> Iterator[tuple[str, str, Path]]:
    """Yield the type, root group and mount point of each hierarchy that can limit the CPU."""
    entry = r"^(?:\S+ ){3}(\S+) (\S+) .* - (cgroup2?) \S* (\S+)$"
    for root, point, filesystem, options in re.findall(entry, _read(_PROC / "mountinfo"), re.M):
        if filesystem == "cgroup2" or "cpu" in options.split(","):
            yield filesystem, _unescape(root), Path(_unescape(point))


def _unescape(field: str) -> str:
    """mountinfo writes spaces and backslashes as octal escapes."""
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), field)


def _quota_in(directory: Path) -> float | None:
    fields = _read(directory / "cpu.max").split() or [
        _read(directory / name) for name in ("cpu.cfs_quota_us", "cpu.cfs_period_us")
    ]
    try:
        quota, period = map(int, fields)
    except ValueError:  # "max", or no such files
        return None
    return quota / period if quota > 0 and period > 0 else None


def _read(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""
