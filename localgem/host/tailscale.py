"""Offering a loopback port to the owner's Tailscale network, and never to the internet."""

import asyncio
import json
import math
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from itertools import count
from typing import Any

from localgem.errors import Problem
from localgem.formatting import shorten
from localgem.host.process import Finished, run
from localgem.language import tr

# The desktop apps put no command on a service's PATH.
PROGRAMS = (
    "tailscale",
    "/Applications/Tailscale.app/Contents/MacOS/Tailscale",
    r"C:\Program Files\Tailscale\tailscale.exe",
)
# Not one of the three on which Funnel can publish, and it leaves 443 to the owner.
FIRST_PORT = 8765
PATIENCE, GLANCE = 20, 0.3


def program() -> str:
    return next(filter(None, map(shutil.which, PROGRAMS)), "")


async def name() -> str:
    """This computer's name in its network. Raises what the owner must do first, if anything."""
    status = await _ask("status", "--json", "--peers=false")
    if status.get("BackendState") != "Running":
        raise Problem(
            tr("Tailscale isn't connected on the computer. Open it and sign in, then /call.")
        )
    if not status.get("CertDomains"):
        raise Problem(
            tr(
                "Tailscale needs HTTPS turned on. At login.tailscale.com/admin/dns, enable "
                "MagicDNS and HTTPS Certificates, then send /call again."
            )
        )
    return str(status["Self"]["DNSName"]).removesuffix(".").lower()


@asynccontextmanager
async def serving(host: str, port: int) -> AsyncIterator[tuple[str, asyncio.Future[Any]]]:
    """Gives the HTTPS origin that leads to `port`, and what ends when Tailscale stops serving it.

    Without `--bg`, Tailscale keeps this apart from the owner's own settings, and drops it when the
    command ends, which it does however LocalGem ends.
    """
    if await name() != host:
        raise Problem(tr("This computer's name in Tailscale has changed. Send /call again."))
    taken = _ports(await _ask("serve", "status", "--json"))
    public = next(number for number in count(FIRST_PORT) if str(number) not in taken)
    command = [program(), "serve", f"--https={public}", f"http://127.0.0.1:{port}"]
    running = asyncio.create_task(run(command, timeout=math.inf))
    try:
        for _ in range(int(PATIENCE / GLANCE)):
            if (await asyncio.wait([running], timeout=GLANCE))[0]:
                raise _refusal(running.result())
            if str(public) in _ports(await _ask("serve", "status", "--json")):
                yield f"https://{host}:{public}", running
                return
        raise Problem(tr("Tailscale didn't answer. Restart it, then send /call again."))
    finally:
        running.cancel()
        await asyncio.wait([running])


def _ports(config: dict[str, Any]) -> set[str]:
    """Those in use, by the lasting settings or by a running command."""
    return set(config.get("TCP", ())).union(*map(_ports, config.get("Foreground", {}).values()))


async def _ask(*arguments: str) -> dict[str, Any]:
    finished = await run([program() or "tailscale", *arguments], timeout=PATIENCE)
    if finished.exit_code == 0:
        # A warning, such as of differing versions, may come first. With no settings it is `null`.
        _, brace, rest = finished.output.partition("{")
        with suppress(ValueError):
            return dict(json.JSONDecoder().raw_decode(brace + rest or "{}")[0])
    raise _refusal(finished)


def _refusal(finished: Finished) -> Problem:
    said = shorten(finished.output, 500) or "nothing"
    return Problem(tr("Tailscale didn't open a way for your phone. It said: {said}", said=said))
