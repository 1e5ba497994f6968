"""A repeat rule as the fields of a form in the console, each named for its part of the rule."""

from dataclasses import replace
from datetime import date
from functools import cache

from localgem.kit import repeats
from localgem.kit.formatting import dated
from localgem.kit.language import current, tr, tr_later
from localgem.kit.repeats import DAYS, WEEKDAYS, Rule
from localgem.kit.views import Field
from localgem.skill import Json, Problem

from . import rules

REPEATS = {
    "FREQ=HOURLY": tr_later("Every hour"),
    "FREQ=DAILY": tr_later("Every day"),
    f"FREQ=WEEKLY;BYDAY={WEEKDAYS}": tr_later("Every weekday"),
    "FREQ=WEEKLY": tr_later("Every week"),
    "FREQ=WEEKLY;INTERVAL=2": tr_later("Every 2 weeks"),
    "FREQ=MONTHLY": tr_later("Every month"),
    "FREQ=YEARLY": tr_later("Every year"),
    "FREQ=MINUTELY": tr_later("Every minute"),
}
LOOKS = {
    "FREQ=MINUTELY;INTERVAL=15": tr_later("Every 15 minutes"),
    "FREQ=HOURLY": tr_later("Every hour"),
    "FREQ=HOURLY;INTERVAL=6": tr_later("Every 6 hours"),
    "FREQ=DAILY": tr_later("Every day"),
}
COMMON = ("INTERVAL", "BYDAY", "UNTIL", "COUNT")
WEEKS = {
    "1": tr_later("First"),
    "2": tr_later("Second"),
    "3": tr_later("Third"),
    "4": tr_later("Fourth"),
    "5": tr_later("Fifth"),
    "-1": tr_later("Last"),
}


def usual(kind: str) -> dict[str, str]:
    return {rule: tr(words) for rule, words in (LOOKS if kind == "watch" else REPEATS).items()}


def of(repeat: str) -> list[Field]:
    """Filled in with a stored rule, except for what its start already says."""
    rule = rules.loosened(repeats.parse(repeat or "WEEKLY"))
    plain = {each: words for each, words in usual("reminder").items() if ";" not in each}
    how_often = Field("repeat", tr("Repeat"), f"FREQ={rule['FREQ']}", choices=plain)
    shown = (replace(f, rare=not (f.value or f.name in COMMON)) for f in parts(rule))
    return [how_often, *shown]


def parts(rule: Rule) -> list[Field]:
    on = rule.get("BYDAY", "").split(",")
    until = rule.get("UNTIL", "")
    values = rule | {
        "BYDAY": ",".join(each[-2:] for each in on),
        "WEEKS": ",".join(each[:-2].lstrip("+") for each in on if each[:-2]),
        "UNTIL": until and str(date.fromisoformat(until[:8])),
    }
    weeks = {number: tr(words) for number, words in WEEKS.items()}
    days, months = _names(current())
    fields = [
        Field("INTERVAL", tr("Only every so many times (3 is every third)"), kind="number"),
        Field("BYDAY", tr("On these days"), kind="several", choices=days),
        Field("WEEKS", tr("Only these of them in the month"), kind="several", choices=weeks),
        Field("BYMONTHDAY", tr("On these dates, such as 1, 15 (-1 is the last)")),
        Field("BYMONTH", tr("Only in these months"), kind="several", choices=months),
        Field("BYHOUR", tr("At these hours, such as 8, 20")),
        Field("BYMINUTE", tr("At these minutes past, such as 0, 30")),
        Field("BYSETPOS", tr("Of all those times, only this one (-1 is the last)"), kind="number"),
        Field("UNTIL", tr("Last day"), kind="date"),
        Field("COUNT", tr("Or how many times in all"), kind="number"),
    ]
    return [replace(each, value=values.get(each.name, ""), rare=True) for each in fields]


def compose(params: Json) -> Json:
    """The parameters, with the parts made into their `repeat`."""
    labels = {field.name: field.label for field in parts({})}
    given = {name: value for name, value in params.items() if name in labels}
    if not given:
        return params
    if not params.get("repeat"):
        raise Problem(tr("Choose how often it repeats."))
    if weeks := given.pop("WEEKS", None):
        if "BYDAY" not in given:
            raise Problem(tr("Choose its days of the week too."))
        given["BYDAY"] = [week + day for week in weeks for day in given["BYDAY"]]
    rule = repeats.parse(params["repeat"])
    by_month = weeks or given.keys() & {"BYMONTHDAY", "BYSETPOS"}
    if by_month and rule["FREQ"] not in ("MONTHLY", "YEARLY"):
        raise Problem(tr("For certain days of the month, it must repeat every month or year."))
    for name, value in given.items():
        listed = ",".join(value if isinstance(value, list) else value.replace(",", " ").split())
        try:
            rule[name] = repeats.parse(f"FREQ=YEARLY;{name}={listed}")[name]
        except Problem:
            raise Problem(tr("“{label}” isn't filled in right.", label=labels[name])) from None
    rest = {name: value for name, value in params.items() if name not in labels}
    return rest | {"repeat": repeats.spell(rule)}


@cache
def _names(language: str) -> tuple[dict[str, str], dict[str, str]]:
    """Of the days and the months, which every row's form would otherwise look up again."""
    # That year began on a Monday.
    days = {code: dated(date(2024, 1, n), "E") for n, code in enumerate(DAYS, 1)}
    return days, {str(n): dated(date(2024, n, 1), "LLLL") for n in range(1, 13)}
