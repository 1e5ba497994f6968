"""A folder's files and their versions. It is read twice a run, so it has to be quick."""

import os
import stat
from contextlib import suppress
from pathlib import Path

# Inode, time of change, time of writing and size. Code can set every time but that of change.
Stamp = tuple[int, int, int, int]
INODE, CHANGED, SIZE = 0, 1, 3
Listing = dict[str, Stamp]


def list_files(root: Path) -> Listing:
    found, folders = {}, [""]
    while folders:
        prefix = folders.pop()
        with suppress(OSError), os.scandir(root / prefix) as entries:
            for entry in entries:
                # Not `suppress`, which would take as long as the rest.
                try:
                    s = entry.stat(follow_symlinks=False)
                    if stat.S_ISREG(mode := s.st_mode):
                        needed = stat.S_IRUSR
                        stamp = (entry.inode(), s.st_ctime_ns, s.st_mtime_ns, s.st_size)
                        found[prefix + entry.name] = stamp
                    elif stat.S_ISDIR(mode):
                        needed = stat.S_IRWXU
                        folders.append(f"{prefix}{entry.name}/")
                    else:
                        continue
                    # Code could otherwise hide a file by taking its owner's permissions away.
                    if mode & needed != needed:
                        Path(entry).chmod(stat.S_IMODE(mode) | needed)
                except OSError:
                    continue
    return found
