"""One run: starting the guest, answering it, and stopping it at its limits."""

import asyncio
import json
import os
import shutil
import sys
from collections.abc import Awaitable
from contextlib import closing, nullcontext, suppress
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any

from localgem.errors import Problem
from localgem.formatting import duration, shorten, size
from localgem.host.process import kill_tree
from localgem.host.sandbox import isolation
from localgem.host.sandbox.doorway import Doorway
from localgem.host.sandbox.job import (
    LARGEST_FILE,
    MOST_MEMORY,
    MOST_PROCESSES,
    Job,
    Kind,
    Outcome,
    Stop,
)
from localgem.language import Phrase, english, localised, tr

KEPT_OUTPUT, MOST_OUTPUT = 200_000, 50_000_000
LARGEST_MESSAGE = 20_000_000
MOST_WRITTEN = 5_000_000_000
MOST_REQUESTS = 1000
LONGEST_ERROR = 2000
DEEPEST = 4
GLANCE = 0.2

_depth = ContextVar("depth", default=0)


async def run(kind: Kind, job: Job, ready: Awaitable[None] | None = None) -> Outcome:
    """The sandbox starts at once, and the code only after `ready`."""
    if _depth.get() >= DEEPEST:
        raise Problem(
            tr("Code and skills may call each other only {deepest} deep.", deepest=DEEPEST)
        )
    with (
        TemporaryDirectory(ignore_cleanup_errors=True) as name,
        TemporaryFile() as rules,
        closing(Doorway(kind, job.proxy)) if job.proxy else nullcontext() as door,
    ):
        scratch, filtered = Path(name).resolve(), kind is Kind.BUBBLEWRAP
        ports, fds = (door.ports, door.fds) if door else ([], [])
        if job.proxy:
            job = replace(job, variables={**job.variables, **job.proxy.prepare(scratch, ports)})
        if filtered:
            rules.write(isolation.system_call_filter())
            rules.seek(0)
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(
            *isolation.command(kind, job, scratch, rules.fileno(), ports),
            *map(str, fds),
            env=isolation.environment(kind, job, scratch),
            cwd=job.written_to,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            limit=LARGEST_MESSAGE,
            pass_fds=[rules.fileno(), *fds] if filtered else [],
            start_new_session=True,
        )
        try:
            if ready:
                await ready
        except BaseException:
            kill_tree(process.pid)
            await process.communicate(b"\n")
            raise
        return await _Run(kind, job, process).finish(door)


class _Run:
    def __init__(self, kind: Kind, job: Job, process: asyncio.subprocess.Process) -> None:
        assert process.stdin and process.stdout and process.stderr
        self._kind, self._job, self._process = kind, job, process
        self._answers, self._requests, self._prints = process.stdin, process.stdout, process.stderr
        self._output, self._printed = bytearray(), 0
        self._seconds_left = job.seconds

    async def finish(self, door: Doorway | None) -> Outcome:
        work = [self._talk(), self._watch(), *([self._serve(door)] if door else [])]
        tasks = list(map(asyncio.create_task, work))
        listening = asyncio.create_task(self._listen())
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            ending = done.pop().result()
        except Stop as stop:
            ending = {"error": str(stop)}
        finally:
            for task in tasks:
                task.cancel()
            # A sandbox's other processes end with its first, but Seatbelt's would live on.
            if self._process.returncode is None or self._kind is Kind.SEATBELT:
                kill_tree(self._process.pid)
            await asyncio.gather(*tasks, return_exceptions=True)
            self._answers.close()
            with suppress(TimeoutError):
                await asyncio.wait_for(asyncio.gather(listening, self._requests.read()), 2)
                await self._process.wait()
        return Outcome(self._text(), ending.get("value"), self._error(ending))

    async def _serve(self, door: Doorway) -> dict[str, Any]:
        await door.serve()
        raise Stop(tr("Its sandbox did not start"))

    async def _talk(self) -> dict[str, Any]:
        _depth.set(_depth.get() + 1)
        job, monty = self._job, self._kind is Kind.MONTY
        reply = {"code": job.code, "inputs": job.inputs, "limits": self._limits(), "monty": monty}
        # Not in the environment, where they would steer the program that makes the sandbox.
        reply["variables"] = job.variables
        for _ in range(MOST_REQUESTS + 1):
            self._answers.write(json.dumps(reply, default=str).encode() + b"\n")
            message = await self._receive()
            if "ask" not in message:
                # Time for it to close the files that the code left open.
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._process.wait(), 1)
                return message
            reply = await self._answer(message)
        raise Stop(
            tr("It was stopped after {most:,} calls. Do less in one run", most=MOST_REQUESTS)
        )

    async def _receive(self) -> dict[str, Any]:
        started = self._clock()
        try:
            line = await self._line(started + self._seconds_left)
            # Written out again to lose any lone surrogate, which SQLite could not store.
            message = json.loads(line, parse_constant=str, parse_int=_whole_number)
            text = json.dumps(message, ensure_ascii=False)
            return dict(json.loads(text.encode(errors="replace")))
        except TimeoutError:
            raise Stop(
                tr("It was stopped after {time}", time=duration(self._job.seconds))
            ) from None
        except (ValueError, TypeError, RecursionError):
            most = size(LARGEST_MESSAGE)
            raise Stop(
                tr("It gave back over {size}, or garbled data. Write a file instead", size=most)
            ) from None
        finally:
            self._seconds_left -= self._clock() - started

    async def _line(self, deadline: float) -> bytes:
        while (left := deadline - self._clock()) > 0:
            with suppress(TimeoutError):
                async with asyncio.timeout(max(left, GLANCE)):
                    if line := await self._requests.readline():
                        return line
                    code = str(await self._process.wait())
                    raise Stop(tr("It ended abruptly, with exit code {code}", code=code))
        raise TimeoutError

    def _clock(self) -> float:
        """It stands still while the proxy waits for the owner."""
        proxy = self._job.proxy
        return asyncio.get_running_loop().time() - (proxy.waited if proxy else 0)

    async def _answer(self, message: dict[str, Any]) -> dict[str, Any]:
        match message:
            case {"ask": str(name)} if name not in self._job.functions:
                return {"error": f"This code has no {name}(). Reach the web by call('web', …)."}
            case {"ask": "call", "args": {"skill": str(a), "action": str(b), "params": dict(c)}}:
                request = self._job.functions["call"](a, b, c)
            case {"ask": "fetch", "args": {"url": str(url), "headers": dict(headers)} as args}:
                method, body = str(args.get("method")), args.get("body")
                request = self._job.functions["fetch"](url, headers, method, body)
            case _:
                return {"error": "Use call(skill, action, **params) or fetch(url, headers)."}
        try:
            return {"value": await request}
        except Problem as problem:
            return {"error": str(problem)}

    async def _listen(self) -> None:
        """Keep both ends of what is printed."""
        while chunk := await self._prints.read(1 << 16):
            self._printed += len(chunk)
            self._output += chunk
            del self._output[KEPT_OUTPUT // 2 : -KEPT_OUTPUT // 2]

    async def _watch(self) -> dict[str, Any]:
        """The limits that hold for all of a run's processes together."""
        free = shutil.disk_usage(self._job.written_to).free
        room = min(MOST_WRITTEN, free // 2)
        while True:
            await asyncio.sleep(GLANCE)
            processes, memory = await asyncio.to_thread(_usage, self._process.pid)
            if memory > MOST_MEMORY:
                raise Stop(
                    tr("It was stopped for using over {size} of memory", size=size(MOST_MEMORY))
                )
            if processes > MOST_PROCESSES:
                raise Stop(
                    tr("It was stopped for starting over {most} processes", most=MOST_PROCESSES)
                )
            if self._printed > MOST_OUTPUT:
                raise Stop(tr("It was stopped for printing over {size}", size=size(MOST_OUTPUT)))
            if free - shutil.disk_usage(self._job.written_to).free > room:
                raise Stop(tr("It was stopped for filling the disk"))

    def _limits(self) -> dict[str, int]:
        processor_seconds = int(self._job.seconds + 5) * (os.cpu_count() or 1)
        limits = {"RLIMIT_CPU": processor_seconds, "RLIMIT_FSIZE": LARGEST_FILE, "RLIMIT_CORE": 0}
        # macOS refuses a limit on data, and counts all of the owner's processes against the other.
        if sys.platform != "darwin" or self._kind is Kind.MONTY:
            limits |= {"RLIMIT_DATA": MOST_MEMORY, "RLIMIT_NPROC": 4 * MOST_PROCESSES}
        return limits

    def _text(self) -> str:
        half, dropped = KEPT_OUTPUT // 2, self._printed - len(self._output)
        gap = f"\n[{dropped:,} bytes left out]\n".encode() if dropped else b""
        return (self._output[:half] + gap + self._output[half:]).decode(errors="replace")

    def _error(self, ending: dict[str, Any]) -> str:
        error, lines = str(ending.get("error", "")), self._job.code.split("\n")
        error = error[:LONGEST_ERROR] if len(error) > LONGEST_ERROR else error
        if error.startswith("MemoryError"):
            error = tr("It needed over {size} of memory", size=size(MOST_MEMORY))
        line = ending.get("line")
        if isinstance(line, int) and 0 < line <= len(lines):
            told = f"{english(error)} (line {line}: {shorten(lines[line - 1], 120)})"
            # Python's own words are English. The model reads them, and can explain.
            own = error if isinstance(error, Phrase) else tr("The code has an error")
            return localised(told, lambda _: tr("{error} (line {line})", error=own, line=line))
        return error


def _whole_number(digits: str) -> int | str:
    """Python refuses to read a very long one."""
    return int(digits) if len(digits) < sys.int_info.default_max_str_digits else digits


def _usage(pid: int) -> tuple[int, int]:
    import psutil

    family, memory = [], 0
    with suppress(psutil.Error):
        family = [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
    for process in family:
        with suppress(psutil.Error):
            memory += process.memory_info().rss
    return len(family), memory
