"""The WMO weather codes that Open-Meteo uses."""

from localgem.kit.language import tr_later

SKIES = {
    0: tr_later("clear sky"),
    1: tr_later("mainly clear"),
    2: tr_later("partly cloudy"),
    3: tr_later("overcast"),
    45: tr_later("fog"),
    48: tr_later("freezing fog"),
    51: tr_later("light drizzle"),
    53: tr_later("drizzle"),
    55: tr_later("dense drizzle"),
    56: tr_later("light freezing drizzle"),
    57: tr_later("dense freezing drizzle"),
    61: tr_later("light rain"),
    63: tr_later("rain"),
    65: tr_later("heavy rain"),
    66: tr_later("light freezing rain"),
    67: tr_later("heavy freezing rain"),
    71: tr_later("light snow"),
    73: tr_later("snow"),
    75: tr_later("heavy snow"),
    77: tr_later("snow grains"),
    80: tr_later("light showers"),
    81: tr_later("showers"),
    82: tr_later("violent showers"),
    85: tr_later("light snow showers"),
    86: tr_later("heavy snow showers"),
    95: tr_later("thunderstorm"),
    96: tr_later("thunderstorm with hail"),
    99: tr_later("thunderstorm with heavy hail"),
}
