"""The memory and the cores that this process can use."""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import psutil

_LEAST_ALLOWED = 2 << 30  # libraries and threads reserve much that they never touch
_CGROUP_FILES = {  # by the controller that a line of /proc/self/cgroup names: version 2, then 1
    "": ("", "memory.max", "memory.current", "inactive_file"),
    "memory": ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


def used(process: int | None = None) -> int:
    """The memory of this process or of another, which is none once it has ended."""
    with contextlib.suppress(psutil.NoSuchProcess):
        return int(psutil.Process(process).memory_info().rss)
    return 0


def headroom(root: Path = Path("/")) -> int:
    """The bytes of memory that are left, on the machine and in any container round this process."""
    return min([psutil.virtual_memory().available, *_cgroup_headrooms(root)])


def refuse_overcommit() -> None:
    """Make this process fail to allocate, where Linux would let it grow until it is killed.

    The watch cannot look while a spec is inside one built-in call, however much that takes.
    """
    if sys.platform == "linux":
        process = psutil.Process()
        soft, hard = process.rlimit(psutil.RLIMIT_DATA)
        most = process.memory_info().data + max(int(0.95 * headroom()), _LEAST_ALLOWED)
        if soft == psutil.RLIM_INFINITY or most < soft:
            process.rlimit(psutil.RLIMIT_DATA, (most, hard))


def _cgroup_headrooms(root: Path) -> Iterator[int]:
    membership = root / "proc/self/cgroup"
    if not membership.exists():
        return
    for line in membership.read_text().splitlines():
        _, controller, path = line.split(":", 2)
        if controller not in _CGROUP_FILES:
            continue
        mount, limit, usage, reclaimable = _CGROUP_FILES[controller]
        own = Path(path.lstrip("/"))
        for group in (own, *own.parents):
            folder = root / "sys/fs/cgroup" / mount / group
            with contextlib.suppress(OSError, ValueError):  # not visible from here, or no limit
                free = int((folder / limit).read_text()) - int((folder / usage).read_text())
                words = (folder / "memory.stat").read_text().split()
                yield free + int(
                    dict(zip(words[::2], words[1::2], strict=True)).get(reclaimable, 0)
                )


def cores(quota_file: Path = Path("/sys/fs/cgroup/cpu.max")) -> int:
    """The number of cores that this process may run on, or fewer if its container has a quota."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with contextlib.suppress(OSError, ValueError):  # there is no quota
        quota, period = map(int, quota_file.read_text().split())
        count = min(count or 1, -(-quota // period))
    return count or 1
