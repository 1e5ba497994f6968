"""Exchange rates, from Frankfurter."""

import datetime
import math
import re

from localgem.kit.formatting import dated
from localgem.kit.language import for_model, tr
from localgem.kit.public_api import PublicApi, figure
from localgem.skill import Context, Effect, Plan, Problem, Result, Skill

skill = Skill(
    "rates", "Convert currencies at central banks' daily rates, from Frankfurter.", shared=True
)

API = PublicApi("Frankfurter", "LOCALGEM_RATES_URL", "https://api.frankfurter.dev")


# Only a number and a date are taken from the reply, so the result can carry no orders.
@skill.action(Effect.READ, trusted=True)
def convert(
    ctx: Context, base: str, to: str, amount: float = 1, date: datetime.date | None = None
) -> Plan:
    """Convert between ISO codes such as USD and EUR, at the latest rate or that of `date`."""
    if not all(re.fullmatch("[A-Za-z]{3}", code) for code in (base, to)):
        raise Problem(tr("Give each currency as its three-letter code, such as USD or EUR."))
    if not math.isfinite(amount):
        raise Problem(tr("The amount must be an ordinary number."))
    if date and date > datetime.datetime.now(ctx.zone).date():
        raise Problem(
            tr("{date} is still to come.", date=date)
            + for_model("Leave the date out for the latest rate.")
        )
    base, to = base.upper(), to.upper()

    async def run() -> Result:
        given = f"{figure(amount)} {base}"
        if base == to:
            return Result(
                {"result": amount, "currency": to, "rate": 1},
                view=tr("{amount} is {amount}.", amount=given),
            )
        url = f"{API.root(ctx)}/v2/rate/{base}/{to}"
        no_rate = tr("There is no rate from {base} to {to}.", base=base, to=to)
        if date:
            no_rate = tr(
                "There is no rate from {base} to {to} for {date}.", base=base, to=to, date=date
            )
        refusals = {
            404: no_rate,
            422: tr(
                "Frankfurter does not know {base} or {to}. It has currencies, but no coins.",
                base=base,
                to=to,
            ),
        }
        reply = await API.get(ctx, url, {"date": str(date)} if date else None, refusals=refusals)
        rate, day = float(reply["rate"]), datetime.date.fromisoformat(reply["date"])
        converted = amount * rate
        data = {
            "result": round(converted, 2) if abs(converted) >= 1 else float(f"{converted:.4g}"),
            "currency": to,
            "rate": rate,
            "rate_of": str(day),
            "source": "Frankfurter; a daily reference rate, not a bank's",
            "to_watch": {"url": url, "near": "rate"},
        }
        view = tr(
            "{amount} is **{converted}**, at the reference rate of {date}. A bank's rate will "
            "differ.",
            amount=given,
            converted=f"{figure(converted)} {to}",
            date=dated(day, "yMMMd"),
        )
        return Result(data, view=view, source=False)

    details = {tr("amount"): figure(amount)} | ({tr("date"): str(date)} if date else {})
    return Plan(tr("Convert {base} to {to}", base=base, to=to), details=details, run=run)
