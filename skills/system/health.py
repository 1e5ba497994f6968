"""How the computer is doing."""

import platform
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from localgem.kit.formatting import count, duration, size
from localgem.kit.language import tr

SHOWN_PROCESSES = 8
# Processor use is a difference between two readings.
SAMPLE_SECONDS = 0.3


def report(name: str) -> dict[str, Any]:
    fields = ["pid", "name", "cpu_percent", "memory_info"]
    for _ in psutil.process_iter(fields):
        pass
    load, memory = psutil.cpu_percent(SAMPLE_SECONDS), psutil.virtual_memory()
    running = [process.info for process in psutil.process_iter(fields) if process.pid]
    wanted = [info for info in running if name.casefold() in (info["name"] or "").casefold()]
    busiest = sorted(wanted, key=lambda info: -(info["cpu_percent"] or 0))[:SHOWN_PROCESSES]
    largest = sorted(wanted, key=lambda info: -_resident(info))[:SHOWN_PROCESSES]
    return {
        "system": f"{platform.system()} {platform.release()}",
        "up": duration(time.time() - psutil.boot_time()),
        "battery": _battery(),
        "processor": tr(
            "{percent:.0f}% of {cores}", percent=load, cores=count(psutil.cpu_count() or 1, "core")
        ),
        "memory": tr(
            "{free} free of {total}", free=size(memory.available), total=size(memory.total)
        ),
        "disks": _disks(),
        "processes": len(wanted),
        "busiest": [_line(info) for info in busiest if info["cpu_percent"]],
        "largest": [_line(info) for info in largest],
    }


def _battery() -> str:
    battery = psutil.sensors_battery()
    if battery is None:
        return tr("none")
    state = tr("plugged in") if battery.power_plugged else tr("on battery")
    left = (
        tr(", about {duration} left", duration=duration(battery.secsleft))
        if battery.secsleft > 0
        else ""
    )
    return f"{battery.percent:.0f}%, " + state + left


def _disks() -> dict[str, str]:
    # Read-only ones are images, such as snaps, and always look full.
    writable = (p for p in psutil.disk_partitions() if "ro" not in p.opts.split(","))
    mounts = {part.device: part.mountpoint for part in reversed(list(writable))}
    disks = {}
    for mount in sorted({Path.home().anchor, *mounts.values()}):
        with suppress(OSError):
            usage = psutil.disk_usage(mount)
            disks[mount] = tr(
                "{free} free of {total}", free=size(usage.free), total=size(usage.total)
            )
    return disks


def _resident(info: dict[str, Any]) -> int:
    return info["memory_info"].rss if info["memory_info"] else 0


def _line(info: dict[str, Any]) -> str:
    load = info["cpu_percent"] or 0
    return f"{info['name']} ({info['pid']}): {load:.0f}%, " + size(_resident(info))
