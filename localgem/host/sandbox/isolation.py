"""The command and the environment that confine the guest on each system."""

import errno
import os
import platform
import struct
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path

from localgem.host.sandbox.job import Job, Kind

GUEST = Path(__file__).resolve().with_name("guest.py")
# Programs that the sandbox has in place of the system's.
PROGRAMS, UV = GUEST.with_name("programs"), GUEST.with_name("uv.py")
PYTHON = Path(getattr(sys, "_base_executable", sys.executable)).resolve()
# LocalGem's libraries for pictures, PDFs and Office files are as useful to code.
LIBRARIES = Path(sysconfig.get_path("platlib")).resolve()
SCRATCH_BYTES = "500000000"

LINUX_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store"),
    *("/etc/alternatives", "/etc/fonts", "/etc/ld.so.cache", "/etc/mime.types"),
)
MACOS_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/System/Library", "/System/Cryptexes", "/Library/Fonts"),
    *("/System/Volumes/Preboot/Cryptexes", "/private/var/db/timezone", "/private/var/select"),
    *("/opt/homebrew/Cellar", "/opt/homebrew/opt", "/opt/homebrew/lib", "/opt/homebrew/bin"),
)
# For each processor: its audit number, `socket`, and the system calls that are refused. Those are
# symlink and mknod, since a link or a pipe in the workspace would mislead or hang whatever opens
# it next; io_uring, which can make links too; the kernel's keyring; and memfd_create and shmget,
# which hold memory that no limit counts.
SYSTEM_CALLS = {
    "x86_64": (0xC000003E, 41, (88, 266, 133, 259, 425, 248, 249, 250, 319, 29)),
    "aarch64": (0xC00000B7, 198, (36, 33, 425, 217, 218, 219, 279, 194)),
}
SEATBELT = """\
(version 1)
(deny default)
(allow process-exec process-fork ipc-posix-sem file-read-metadata)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.")
  (sysctl-name-prefix "kern.os") (sysctl-name "kern.hostname" "kern.version" "kern.argmax"))
(allow file-read* (literal "/" "/dev/random" "/dev/urandom" "/dev/zero"))
(allow file-read* file-write-data (literal "/dev/null") (subpath "/dev/fd"))
{rules}
(deny file-write-create (vnode-type SYMLINK) (vnode-type FIFO))
(deny file-link)
"""


def command(
    kind: Kind, job: Job, scratch: Path, filter_fd: int, ports: Sequence[int] = ()
) -> list[str]:
    if kind is Kind.MONTY:
        # This process is not confined, but the code never runs in it: Monty interprets it.
        return [sys.executable, "-I", "-u", "-X", "utf8", str(GUEST)]
    if kind is Kind.BUBBLEWRAP:
        wall = _bubblewrap(job, scratch, "--seccomp", str(filter_fd))
    else:
        wall = _seatbelt(job, scratch, ports)
    return [*wall, str(PYTHON), "-S", "-P", "-u", str(GUEST)]


def walled_in(folder: Path, readable: Sequence[Path], private: Sequence[Path]) -> list[str]:
    """Bubblewrap, to go before a program of the system's: it is offline, and has one folder."""
    return _bubblewrap(Job("", folder, packages=readable, private=private), folder)


def environment(kind: Kind, job: Job, scratch: Path) -> dict[str, str]:
    if kind is Kind.MONTY:
        # Windows starts nothing without SYSTEMROOT, and reads TZ in a way of its own.
        inherited = {name: os.environ[name] for name in ("SYSTEMROOT",) if name in os.environ}
        return inherited | {"PATH": sysconfig.get_path("scripts"), "LOCAL_ZONE": job.zone}
    home = "/tmp" if kind is Kind.BUBBLEWRAP else str(scratch)
    return {
        "HOME": home,
        "TMPDIR": home,
        "PATH": search_path(job.packages),
        "PYTHONPATH": ":".join(map(str, [*job.packages, LIBRARIES])),
        "PYTHONUTF8": "1",
        "PYTHONDONTWRITEBYTECODE": "1",
        "LANG": "C.UTF-8",
        "TZ": job.zone,
        # A thread for each core would reserve most of the memory that is allowed.
        "OPENBLAS_NUM_THREADS": "1",
        "SKILL": str(job.skill or ""),
    }


def search_path(packages: Sequence[Path]) -> str:
    own = [PROGRAMS, PYTHON.parent, "/run/bin", *(folder / "bin" for folder in packages)]
    brew = ["/opt/homebrew/bin"] * (sys.platform == "darwin")
    return ":".join([*map(str, own), "/usr/local/bin", "/usr/bin", "/bin", *brew])


def can_read(path: Path, packages: Sequence[Path]) -> bool:
    system = MACOS_SYSTEM if sys.platform == "darwin" else LINUX_SYSTEM
    own = [Path(sys.base_prefix).resolve(), PROGRAMS, *packages]
    return any(map(path.is_relative_to, [*system, *own]))


def system_call_filter() -> bytes:
    """A seccomp program, in classic BPF."""
    processor, socket, refused = SYSTEM_CALLS[platform.machine()]
    load, if_equal, if_at_least, answer = 0x20, 0x15, 0x35, 0x06
    refuse, allow = (answer, 0, 0, 0x50000 | errno.EPERM), (answer, 0, 0, 0x7FFF0000)
    # Another processor's calls, and x32's, go by other numbers.
    program = [(load, 0, 0, 4), (if_equal, 1, 0, processor), refuse]
    program += [(load, 0, 0, 0), (if_at_least, 0, 1, 0x40000000), refuse]
    for number in refused:
        program += [(if_equal, 0, 1, number), refuse]
    # A virtual machine's sockets (family 40) reach past the network namespace.
    program += [(if_equal, 0, 3, socket), (load, 0, 0, 16), (if_equal, 0, 1, 40), refuse, allow]
    return b"".join(struct.pack("HBBI", *instruction) for instruction in program)


def _access(job: Job, system: tuple[str, ...], folder: Path) -> list[tuple[Path, str]]:
    """Paths to read, hide or write, outermost first so that the innermost rule wins."""
    readable = [*map(Path, system), Path(sys.base_prefix).resolve(), PYTHON, LIBRARIES, GUEST]
    readable += [PROGRAMS, UV, *job.packages, *([job.skill] if job.skill else [])]
    exposed = [p for p in job.private if any(map(p.is_relative_to, readable)) and p.exists()]
    rules = [(path, "read") for path in readable] + [(path, "hide") for path in exposed]
    return sorted([*rules, (folder, "write")], key=lambda rule: len(rule[0].parts))


def _bubblewrap(job: Job, scratch: Path, *options: str) -> list[str]:
    words: list[object] = ["bwrap", "--unshare-all", "--unshare-user", "--disable-userns"]
    words += ["--cap-drop", "ALL", "--die-with-parent", *options]
    # For an owner who is root, parts of /proc would otherwise be the host's, and writable.
    words += ["--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev"]
    words += ["--symlink", PYTHON, "/run/bin/python"]
    for empty in ("/tmp", "/dev/shm"):
        words += ["--size", SCRATCH_BYTES, "--tmpfs", empty]
    if job.proxy:
        words += ["--ro-bind", scratch, scratch]
    for path, access in _access(job, LINUX_SYSTEM, job.folder):
        if access == "read":
            words += ["--ro-bind-try", path, path]
        elif access == "write":
            words += ["--bind", job.written_to, path]
        elif path.is_dir():
            words += ["--size", 4096, "--tmpfs", path]
        else:
            words += ["--ro-bind", os.devnull, path]
    words += ["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", job.folder]
    return list(map(str, words))


def _seatbelt(job: Job, scratch: Path, ports: Sequence[int]) -> list[str]:
    verbs = {
        "read": "allow file-read* file-map-executable",
        "hide": "deny file-read*",
        "write": "allow file-read* file-write*",
    }
    # Paths go as parameters, so that no character in one can alter the profile.
    rules = list(enumerate([*_access(job, MACOS_SYSTEM, job.written_to), (scratch, "write")]))
    lines = [f'({verbs[access]} (subpath (param "P{n}")))' for n, (_, access) in rules]
    lines += [f'(allow network-outbound (remote tcp "localhost:{port}"))' for port in ports]
    paths = (f"-DP{n}={path}" for n, (path, _) in rules)
    return ["/usr/bin/sandbox-exec", "-p", SEATBELT.format(rules="\n".join(lines)), *paths]
