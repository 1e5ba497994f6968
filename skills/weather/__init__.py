"""The forecast, from Open-Meteo."""

import re
from datetime import date
from typing import Literal

from localgem.kit.formatting import dated, loosely, shorten
from localgem.kit.language import current, joined, tr, tr_later
from localgem.kit.public_api import PublicApi
from localgem.markup import escape
from localgem.skill import Context, Effect, Json, Plan, Problem, Result, Skill

from .codes import SKIES

skill = Skill("weather", "The weather now and for up to 16 days, from Open-Meteo.", shared=True)

FORECASTS = PublicApi("Open-Meteo", "LOCALGEM_WEATHER_URL", "https://api.open-meteo.com")
PLACES = PublicApi("Open-Meteo", "LOCALGEM_GEOCODING_URL", "https://geocoding-api.open-meteo.com")

MOST_DAYS = 16
HOURS_APART = 2
MOST_COMMAS = 3
REGIONS = ("admin1", "admin2", "admin3", "country", "country_code")
IMPERIAL = {
    "temperature_unit": "fahrenheit",
    "wind_speed_unit": "mph",
    "precipitation_unit": "inch",
}
COORDINATES = re.compile(r"(-?\d+(?:\.\d+)?)\s*,\s*(-?\d+(?:\.\d+)?)")
# Open-Meteo's names, and the shorter ones that the model gets.
NOW = {
    "weather_code": "sky",
    "temperature_2m": "temperature",
    "apparent_temperature": "feels_like",
    "relative_humidity_2m": "humidity",
    "wind_speed_10m": "wind",
}
HOURLY = {
    "weather_code": "sky",
    "temperature_2m": "temperature",
    "precipitation_probability": "wet",
}
DAILY = {
    "weather_code": "sky",
    "temperature_2m_min": "low",
    "temperature_2m_max": "high",
    "precipitation_probability_max": "wet",
    "precipitation_sum": "precipitation",
    "wind_speed_10m_max": "wind",
    "uv_index_max": "uv",
    "sunrise": "sunrise",
    "sunset": "sunset",
}


@skill.action(Effect.READ)
async def forecast(
    ctx: Context, place: str = "", days: int = 3, units: Literal["C", "F"] | None = None
) -> Result:
    """The weather in `place` ("Portland, Maine" or "48.85,2.35"; the owner's town by default)."""
    found, *namesakes = await _locate(ctx, place.strip())
    params = {
        "latitude": found["latitude"],
        "longitude": found["longitude"],
        "timezone": "auto",
        "forecast_days": days,
        "forecast_hours": 24,
        "current": ",".join(NOW),
        "hourly": ",".join(HOURLY),
        "daily": ",".join(DAILY),
    }
    params |= IMPERIAL if (units or _usual_units(ctx, found)) == "F" else {}
    reply = await FORECASTS.get(ctx, "/v1/forecast", params)
    measures = _renamed(reply["daily_units"], DAILY)
    daily = _rows(reply["daily"], DAILY)
    others = [_label(other) for other in namesakes if other["name"] == found["name"]]
    missed = shorten(found.get("instead of", ""))
    data: Json = {
        "place": _label(found) + (tr(" (I couldn't find {place})", place=missed) if missed else ""),
        "summary": _summary(daily[0], measures["high"]),
        "now": _renamed(reply["current"], NOW),
        "hours": _rows(reply["hourly"], HOURLY)[::HOURS_APART],
        "days": [{"day": f"{date.fromisoformat(day['time']):%a}", **day} for day in daily],
        "units": f"{measures['high']}, {measures['wind']}, {measures['precipitation']}; "
        "wet is the % chance of rain or snow; times are the place's own",
        "source": "Open-Meteo.com",
    } | ({"same_name": others[:3]} if others else {})
    return Result(data, view=_view(data, measures["high"]), source=False)


@forecast.plan
async def _plan(ctx: Context, place: str, days: int) -> Plan:
    if not 1 <= days <= MOST_DAYS:
        raise Problem(tr("The forecast covers 1 to {most_days} days.", most_days=MOST_DAYS))
    title = (
        tr("Get the weather for {place}", place=shorten(place)) if place else tr("Get the weather")
    )
    return Plan(title, details={tr("place"): place or tr("your town")})


async def _locate(ctx: Context, asked: str) -> list[Json]:
    """The places of that name, likeliest first."""
    if not (name := asked or ctx.preferences.place):
        raise Problem(tr("I don't know where you are. Tell me your town, or name a place."))
    if match := COORDINATES.fullmatch(name):
        if abs(float(match[1])) > 90 or abs(float(match[2])) > 180:
            raise Problem(
                tr("{name} is not on the map. Give the latitude, then the longitude.", name=name)
            )
        return [{"name": name, "latitude": match[1], "longitude": match[2]}]
    if not (places := await _search(ctx, name)):
        raise Problem(
            tr(
                "Open-Meteo knows no place called “{name}”. Try its English name, a larger town "
                "nearby, or latitude,longitude.",
                name=shorten(name),
            )
        )
    # The owner's own Portland is the one in their time zone.
    return places if asked else sorted(places, key=lambda p: p.get("timezone") != str(ctx.zone))


async def _search(ctx: Context, name: str) -> list[Json]:
    """Failing "Tampines, Singapore", a Tampines that is in Singapore, and then Singapore."""

    async def called(words: str) -> list[Json]:
        return list(
            (await PLACES.get(ctx, "/v1/search", {"name": words, "language": current()})).get(
                "results", []
            )
        )

    town, _, rest = (part.strip() for part in name.partition(","))
    if (places := await called(name)) or not (town and rest) or name.count(",") > MOST_COMMAS:
        return places
    around = set(map(loosely, rest.split(",")))
    within = [p for p in await called(town) if around & {loosely(p.get(k, "")) for k in REGIONS}]
    return within or [place | {"instead of": town} for place in await _search(ctx, rest)]


def _usual_units(ctx: Context, place: Json) -> str:
    at_home_in_us = place.get("country_code") == "US" and place.get("timezone") == str(ctx.zone)
    units = ctx.settings.get("LOCALGEM_WEATHER_UNITS", "F" if at_home_in_us else "C").upper()
    if units not in ("C", "F"):
        raise Problem(tr("LOCALGEM_WEATHER_UNITS must be C or F."))
    return units


def _label(place: Json) -> str:
    parts = (place.get(part) for part in ("name", "admin1", "country"))
    return ", ".join(dict.fromkeys(filter(None, parts)))


def _rows(columns: Json, names: dict[str, str]) -> list[Json]:
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    return [_renamed(row, names) for row in rows]


def _renamed(values: Json, names: dict[str, str]) -> Json:
    """What a weather model does not forecast comes as null, and is left out."""
    named = {"time": "time"} | names
    row = {short: values[name] for name, short in named.items() if values.get(name) is not None}
    return row | ({"sky": tr(SKIES.get(row["sky"], tr_later("unknown")))} if "sky" in row else {})


def _view(data: Json, degrees: str) -> str:
    now, lines = data["now"], [f"**{escape(data['place'])}**"]
    if "temperature" in now:
        said = [now.get("sky"), f"{round(now['temperature'])} {degrees}"]
        lines.append(escape(tr("Now: {weather}", weather=", ".join(filter(None, said)))))
    for day in data["days"]:
        name = dated(date.fromisoformat(day["time"]), "Ed")
        lines.append(f"- {name}: {escape(_summary(day, degrees))}")
    if "same_name" in data:
        lines.append(
            "\n" + escape(tr("There is also {places}.", places="; ".join(data["same_name"])))
        )
    return "\n".join([*lines, "", tr("From Open-Meteo.")])


def _summary(day: Json, degrees: str) -> str:
    parts = [day.get("sky", "")]
    if "low" in day and "high" in day:
        parts.append(
            tr(
                "{low} to {high} {degrees}",
                low=round(day["low"]),
                high=round(day["high"]),
                degrees=degrees,
            )
        )
    if "wet" in day:
        parts.append(tr("{percent}% chance of rain or snow", percent=day["wet"]))
    return joined(", ", filter(None, parts))
