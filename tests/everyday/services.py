"""The keyless services on one loopback server, in the shapes that they document.

A parameter or variable that a service does not document is a violation.
"""

from datetime import date, timedelta

from aiohttp import web

from tests.standins.server import LoopbackServer

SETTINGS = ("WEATHER", "GEOCODING", "RATES", "CRYPTO", "HACKERNEWS")

PLACES = [
    {"name": "Portland", "latitude": 45.52, "longitude": -122.68, "admin1": "Oregon",
     "country": "United States", "country_code": "US", "timezone": "America/Los_Angeles"},
    {"name": "Portland", "latitude": 43.66, "longitude": -70.26, "admin1": "Maine",
     "country": "United States", "country_code": "US", "timezone": "America/New_York"},
    {"name": "Valencia", "latitude": 39.47, "longitude": -0.38, "timezone": "Europe/Madrid"},
    {"name": "Singapore", "latitude": 1.29, "longitude": 103.85, "timezone": "Asia/Singapore"},
]  # fmt: skip
VARIABLES = {
    "current": {"temperature_2m": 3.2, "apparent_temperature": 0.4, "relative_humidity_2m": 81,
                "weather_code": 3, "wind_speed_10m": 14.0},
    "hourly": {"temperature_2m": 4.0, "weather_code": 61, "precipitation_probability": 55},
    "daily": {"weather_code": 63, "temperature_2m_min": -0.4, "temperature_2m_max": 7.6,
              "precipitation_probability_max": 80, "precipitation_sum": 6.1, "uv_index_max": None,
              "wind_speed_10m_max": 22.3, "sunrise": "2027-03-01T06:45",
              "sunset": "2027-03-01T17:58"},
}  # fmt: skip
COINS = [
    {"id": "bitcoin-cash", "name": "Bitcoin Cash", "symbol": "BCH", "market_cap_rank": 20},
    {"id": "big-tom-coin", "name": "Big Tom Coin", "symbol": "BTC", "market_cap_rank": None},
    {"id": "bitcoin", "name": "Bitcoin", "symbol": "BTC", "market_cap_rank": 1},
]
ARTICLES = {"Mercury (planet)": "The first planet.\n\n== Orbit ==\n88 days.", "Mercury": "May be:"}
STORIES = [
    {"objectID": "1", "title": "Ask HN: Sourdough?", "points": 40, "num_comments": None,
     "created_at": "2020-01-01T00:00:00Z", "created_at_i": 1_577_836_800},
    {"objectID": "2", "title": "A small database", "url": "https://db.example/", "points": 300,
     "num_comments": 4, "created_at": "2099-01-01T00:00:00Z", "created_at_i": 4_070_908_800},
]  # fmt: skip


def comment(text, *children):
    return {"author": text and "reader", "text": text, "points": None, "children": list(children)}


class Services(LoopbackServer):
    def __init__(self):
        super().__init__()
        self.asked = []
        self.outage = None
        self.bitcoin = 61000.5

    @property
    def env(self):
        urls = {f"LOCALGEM_{name}_URL": self.url for name in SETTINGS}
        return urls | {"LOCALGEM_WIKIPEDIA_URL": self.url + "/{language}"}

    async def handle(self, request):
        self.asked.append((request.path, dict(request.query)))
        self.user_agent = request.headers["user-agent"]
        if self.outage:
            return web.Response(status=self.outage, text="<h1>Sorry</h1>", content_type="text/html")
        assert request.method == "GET"
        # Each route's keywords are the parameters that it accepts.
        match request.path.split("/")[1:]:
            case ["v1", "search"]:
                reply = self.places(**request.query)
            case ["v1", "forecast"]:
                reply = self.forecast(**request.query)
            case ["v2", "rate", base, quote]:
                reply = self.rate(base, quote, **request.query)
            case ["api", "v3", "search"]:
                reply = self.coins(**request.query)
            case ["api", "v3", "coins", "markets"]:
                reply = self.markets(**request.query)
            case ["api", "v3", "simple", "price"]:
                reply = {request.query["ids"]: {request.query["vs_currencies"]: self.bitcoin}}
            case [_, "w", "api.php"]:
                assert request.headers["user-agent"].startswith("LocalGem/")
                reply = self.wikipedia(**request.query)
            case ["api", "v1", "search"]:
                reply = self.stories(**request.query)
            case ["api", "v1", "items", id]:
                reply = self.item(id)
            case _:
                raise AssertionError(f"No route {request.path}")
        status, body = reply if isinstance(reply, tuple) else (200, reply)
        return web.json_response(body, status=status)

    def places(self, name, language="en"):
        town, _, region = (part.strip() for part in name.lower().partition(","))
        found = [
            place
            for place in PLACES
            if place["name"].lower() == town and region in ("", place.get("admin1", "").lower())
        ]
        return {"generationtime_ms": 0.4} | ({"results": found} if found else {})

    def forecast(self, latitude, longitude, timezone, forecast_days, forecast_hours, **rest):
        assert abs(float(latitude)) <= 90 and abs(float(longitude)) <= 180
        assert timezone == "auto" and 0 <= int(forecast_days) <= 16
        degrees = {"celsius": "°C", "fahrenheit": "°F"}[rest.pop("temperature_unit", "celsius")]
        speed = {"kmh": "km/h", "mph": "mp/h"}[rest.pop("wind_speed_unit", "kmh")]
        depth = {"mm": "mm", "inch": "inch"}[rest.pop("precipitation_unit", "mm")]
        units = {"temperature": degrees, "wind": speed, "precipitation": depth}
        times = {
            "hourly": [f"2027-03-01T{hour:02}:00" for hour in range(int(forecast_hours))],
            "daily": [str(date(2027, 3, 1) + timedelta(n)) for n in range(int(forecast_days))],
        }
        reply = {"latitude": float(latitude), "longitude": float(longitude)}
        for block, names in rest.items():
            values = {name: VARIABLES[block][name] for name in names.split(",")}
            reply[f"{block}_units"] = {"time": "iso8601"} | {
                name: units.get(name.partition("_")[0], "") for name in values
            }
            if block == "current":
                reply[block] = {"time": "2027-03-01T10:00", "interval": 900, **values}
            else:
                columns = {name: [value] * len(times[block]) for name, value in values.items()}
                reply[block] = {"time": times[block], **columns}
        return reply

    def rate(self, base, quote, date="2026-12-31"):
        worth = {"EUR": 1, "USD": 0.8739, "VND": 0.000033}
        if not {base.upper(), quote.upper()} <= worth.keys():
            return 422, {"message": "invalid currency"}
        if date < "1948":
            return 404, {"message": "not found"}
        rate = worth[base.upper()] / worth[quote.upper()]
        return {"date": date, "base": base.upper(), "quote": quote.upper(), "rate": rate}

    def coins(self, query):
        found = [
            c for c in COINS if query.lower() in f"{c['id']} {c['name']} {c['symbol']}".lower()
        ]
        return {"coins": found, "exchanges": [], "categories": [], "nfts": []}

    def markets(self, ids, vs_currency):
        if vs_currency not in ("usd", "eur"):
            return 400, {"error": "invalid vs_currency"}
        market = {
            "id": ids,
            "current_price": self.bitcoin if ids == "bitcoin" else None,
            "market_cap": 1_200_000_000_000,
            "price_change_percentage_24h": -1.5,
            "last_updated": "2027-01-01T10:00:00.000Z",
        }
        return [market]

    def wikipedia(self, titles=None, gsrsearch=None, gsrlimit=10, exintro=None, **fixed):
        assert fixed.pop("generator", None) == (gsrsearch and "search")
        assert fixed == {
            "action": "query",
            "format": "json",
            "formatversion": "2",
            "redirects": "1",
            "prop": "extracts|info|pageprops",
            "explaintext": "1",
            "inprop": "url",
            "ppprop": "disambiguation",
        }
        if gsrsearch == "busy":
            return {"error": {"code": "cirrussearch-too-busy-error", "info": "Search is too busy."}}
        if titles and titles not in ARTICLES:
            return {"query": {"pages": [{"ns": 0, "title": titles, "missing": True}]}}
        found = [titles] if titles else [t for t in ARTICLES if gsrsearch.lower() in t.lower()]
        # Only openings come several at a time.
        assert exintro or len(found) == 1
        pages = [
            {
                "title": title,
                "index": rank,
                "extract": ARTICLES[title].partition("\n")[0] if exintro else ARTICLES[title],
                "fullurl": f"https://wiki.example/{title.replace(' ', '_')}",
            }
            | ({"pageprops": {"disambiguation": ""}} if title == "Mercury" else {})
            for rank, title in enumerate(found[: int(gsrlimit)], 1)
        ]
        return {"batchcomplete": True} | ({"query": {"pages": pages[::-1]}} if pages else {})

    def stories(self, tags, hitsPerPage, query="", numericFilters="created_at_i>0"):
        assert tags in ("front_page", "story")
        since = int(numericFilters.removeprefix("created_at_i>"))
        hits = [s for s in STORIES if query in s["title"].lower() and s["created_at_i"] > since]
        return {"hits": hits[: int(hitsPerPage)], "nbHits": len(hits)}

    def item(self, id):
        if id != "2":
            return 404, {"error": "Not Found", "status": 404}
        busy = comment("It&#x27;s <i>fast</i>.<p>a &lt; b", comment("Yes", comment("No")))
        children = [comment("First"), comment(None), busy]
        return STORIES[1] | {"id": 2, "text": None, "children": children}
