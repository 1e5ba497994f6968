"""Exchange rates, from Frankfurter."""

import datetime
import math
import re
from typing import Any

from localgem.kit.public_api import PublicApi
from localgem.skill import Context, Effect, Plan, Problem, Skill

skill = Skill("rates", "Convert currencies at central banks' daily rates, from Frankfurter.")

API = PublicApi("Frankfurter", "LOCALGEM_RATES_URL", "https://api.frankfurter.dev")


# Only a number and a date are taken from the reply, so the result can carry no orders.
@skill.action(Effect.READ, trusted=True)
async def convert(
    ctx: Context, base: str, to: str, amount: float = 1, date: datetime.date | None = None
) -> dict[str, Any]:
    """Convert between ISO codes such as USD and EUR, at the latest rate or that of `date`."""
    base, to = base.upper(), to.upper()
    if base == to:
        return {"result": amount, "currency": to, "rate": 1}
    url = f"{API.root(ctx)}/v2/rate/{base}/{to}"
    refusals = {
        404: f"There is no rate from {base} to {to}{f' for {date}' if date else ''}.",
        422: f"Frankfurter does not know {base} or {to}. For a coin, use crypto.price.",
    }
    reply = await API.get(ctx, url, {"date": str(date)} if date else None, refusals=refusals)
    rate = float(reply["rate"])
    converted = amount * rate
    return {
        "result": round(converted, 2) if abs(converted) >= 1 else float(f"{converted:.4g}"),
        "currency": to,
        "rate": rate,
        "rate_of": str(datetime.date.fromisoformat(reply["date"])),
        "source": "Frankfurter; a daily reference rate, not a bank's",
        "to_watch": {"url": url, "near": "rate"},
    }


@convert.plan
async def _plan(
    ctx: Context, base: str, to: str, amount: float, date: datetime.date | None
) -> Plan:
    if not all(re.fullmatch("[A-Za-z]{3}", code) for code in (base, to)):
        raise Problem("Give each currency as its three-letter code, such as USD or EUR.")
    if not math.isfinite(amount):
        raise Problem("The amount must be an ordinary number.")
    if date and date > datetime.datetime.now(ctx.zone).date():
        raise Problem(f"{date} is still to come. Leave the date out for the latest rate.")
    return Plan(f"Convert {base.upper()} to {to.upper()}")
