"""`localgem skill`. A bundled skill's `early.start()` may begin work before the rest is loaded."""

import json
from argparse import Namespace
from contextlib import nullcontext
from importlib import import_module
from pathlib import Path
from typing import Any

from localgem import bundled
from localgem.cli.process import configured, run_until_stopped
from localgem.errors import Problem
from localgem.settings import Settings


def skill(arguments: Namespace) -> int:
    try:
        params = json.loads(arguments.params)
        # Python reads half a surrogate pair, which nothing can store.
        json.dumps(params, ensure_ascii=False).encode()
    except ValueError as error:
        raise Problem(f'--params is not JSON ({error}). Try \'{{"path": "a.txt"}}\'.') from error
    return run_until_stopped(_run(configured(), arguments.name, arguments.action, params))


async def _run(settings: Settings, name: str, action: str, params: Any) -> int:
    early = name.isidentifier() and Path(bundled.__path__[0], name, "early.py").exists()
    async with import_module(f"localgem.bundled.{name}.early").start() if early else nullcontext():
        from localgem.cli.tools import run_action

        return await run_action(settings, name, action, params)
