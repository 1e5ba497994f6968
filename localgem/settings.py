"""Configuration: the environment first, then `.env`."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from zoneinfo import ZoneInfo, available_timezones

from dotenv import dotenv_values, set_key

from localgem.errors import Problem
from localgem.formatting import loosely
from localgem.language import LANGUAGES, code_of, tr, zone_name

PACKAGE = Path(__file__).resolve().parent
CHECKOUT = PACKAGE.parent if (PACKAGE / "bundled.py").exists() else None
SECRET_NAME = re.compile(
    r"TELEGRAM_BOT_TOKEN|GEMINI_API_KEY|LOCALGEM_\w*(PASSWORD|SECRET|TOKEN|KEY)"
)
SECRET_ADDRESSES = re.compile(r"LOCALGEM_\w*_URLS")
# How the names begin of the keys that skills keep.
KEPT = "LOCALGEM_KEPT_"
# Replacing anything shorter would damage ordinary words.
SHORTEST_SECRET = 8
# In the data folder: the folders of the members and of what they share, and the list of them.
HOUSEHOLD = "household"
ROSTER = f"{HOUSEHOLD}/people.json"
# The folder in which things wait for the agent that they were handed to.
HANDED = "handed"
# All that the household's other agents get of the owner's settings: the way to the services that
# need no account, and a few defaults.
INHERITED = re.compile(
    r"TELEGRAM_BOT_TOKEN|GEMINI_API_KEY|GOOGLE_GEMINI_BASE_URL|LOCALGEM_("
    r"TIMEZONE|LANGUAGE|MODEL_\w+|MEMORY_LEARN|EMBEDDINGS|VOICE|WEATHER_UNITS|BROWSER_PATH|SANDBOX|"
    r"CONTACT|SKILL_INDEXES|(TELEGRAM|WEATHER|GEOCODING|RATES|CRYPTO|WIKIPEDIA|HACKERNEWS)_URL)"
)
# Nor can these, or any of the above, come from a member's own `.env`.
OWNERS_ONLY = re.compile(
    r"(?!LOCALGEM_).*|LOCALGEM_(OWNER_ID|FOLDERS|ALLOW_HOSTS|PUBLIC_URL|CONSOLE_PORT|DAILY_\w+)"
)


@dataclass(frozen=True)
class Settings:
    """Everything that the owner can configure. Skills read their own names with `get`."""

    home: Path
    env_file: Path
    values: dict[str, str] = field(repr=False)
    # For the agent of a member, or the shared one: the settings of the computer's owner.
    _owners: "Settings | None" = field(default=None, repr=False)

    @classmethod
    def load(cls, environment: Mapping[str, str] = os.environ) -> "Settings":
        """Read the settings, refusing bad ones now instead of in the middle of a task."""
        env_file = _find_env_file(environment)
        values = _filled([*_read(env_file).items(), *environment.items()])
        chosen = values.get("LOCALGEM_HOME")
        home = env_file.parent / Path(chosen).expanduser() if chosen else _default_home()
        if "LOCALGEM_HOME" in environment and chosen:
            home = Path(chosen).expanduser()
        settings = cls(home.resolve(), env_file, values)
        if (language := settings.get("LOCALGEM_LANGUAGE")) and not code_of(language):
            raise Problem(f"LOCALGEM_LANGUAGE is {language!r}. Give one of {', '.join(LANGUAGES)}.")
        _ = settings.owner_id, settings.daily_budget, settings.zone
        return settings

    def for_household(self, home: Path, member_id: int | None, zone: str) -> "Settings":
        """Those of a member, with the accounts in their own `.env`, or of the shared agent."""
        inherited = [pair for pair in self.values.items() if INHERITED.fullmatch(pair[0])]
        saved: dict[str, str | None] = {}
        # Their accounts then count as not connected, and nobody else is held up.
        with suppress(Problem):
            saved = _read(home / ".env")
        own = [
            p
            for p in saved.items()
            if not (INHERITED.fullmatch(p[0]) or OWNERS_ONLY.fullmatch(p[0]))
        ]
        given = [("LOCALGEM_TIMEZONE", zone), ("LOCALGEM_OWNER_ID", str(member_id or ""))]
        return Settings(home, home / ".env", _filled([*own, *inherited, *given]), self)

    @property
    def is_owners(self) -> bool:
        """Whether these are the settings of the person whose computer this is."""
        return self._owners is None

    @property
    def private_paths(self) -> list[Path]:
        """What holds LocalGem's records and keys, which are everyone's in a household."""
        return [self.home, self.env_file, *(self._owners.private_paths if self._owners else ())]

    def get(self, name: str, default: str = "") -> str:
        return self.values.get(name, default)

    @cached_property
    def known(self) -> set[str]:
        """The names in `.env.example`, which is the one list of them."""
        example = ((CHECKOUT or PACKAGE) / ".env.example").read_text("utf-8")
        return set(re.findall(r"^(?:# )?([A-Z_]+)=", example, re.MULTILINE))

    def knows(self, name: str) -> bool:
        """A further account's settings are the first one's, with its number."""
        return name.startswith(KEPT) or re.sub(r"\d+_", "_", name, count=1) in self.known

    @property
    def unknown(self) -> list[str]:
        """Names that are misspelt or retired, or that belong to an added skill."""
        return [n for n in self.values if n.startswith("LOCALGEM_") and not self.knows(n)]

    def get_list(self, name: str) -> list[str]:
        return [part.strip() for part in self.get(name).split(",") if part.strip()]

    def saving(self, values: Mapping[str, str]) -> "Settings":
        """Write values to `.env`, for the owner's eyes only, and return settings with them."""
        self.env_file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.env_file.touch(mode=0o600)
        self.env_file.chmod(0o600)
        for name, value in values.items():
            set_key(self.env_file, name, value)
        return Settings(self.home, self.env_file, {**self.values, **values}, self._owners)

    def adopt(self, values: Mapping[str, str]) -> None:
        """Save an account's settings, and use them from now on."""
        for secret in self.saving(values).secrets:
            self.hide(secret)
        for name in values:
            self._renewed.pop(name, None)
        self.values.update(values)

    def renew(self, name: str, secret: str, *, belongs_to: Sequence[str]) -> None:
        """Keep a credential that its service has replaced. `latest` then gives it.

        It is saved only while `.env` still has the settings that it `belongs_to`.
        """
        self._renewed[name] = secret
        self.hide(secret)
        saved = dotenv_values(self.env_file, interpolate=False)
        if saved.get(name) and all(saved.get(n, self.get(n)) == self.get(n) for n in belongs_to):
            self.saving({name: secret})

    def latest(self, name: str) -> str:
        return self._renewed.get(name) or self.get(name)

    @cached_property
    def _renewed(self) -> dict[str, str]:
        return {}

    @property
    def workspace(self) -> Path:
        return self.home / "workspace"

    @property
    def bot_token(self) -> str:
        return self.get("TELEGRAM_BOT_TOKEN")

    @property
    def gemini_key(self) -> str:
        return self.get("GEMINI_API_KEY")

    @cached_property
    def owner_id(self) -> int | None:
        text = self.get("LOCALGEM_OWNER_ID")
        if text and not text.isdecimal():
            raise Problem(
                "LOCALGEM_OWNER_ID must be your numeric Telegram id, not a name. "
                "Remove it to pair by link instead."
            )
        return int(text) if text else None

    @property
    def console_port(self) -> int:
        """0 stands for any."""
        text = self.get("LOCALGEM_CONSOLE_PORT", "0")
        if not text.isdecimal() or int(text) >= 2**16:
            raise Problem(f"LOCALGEM_CONSOLE_PORT is {text!r}. Give a port number, such as 8765.")
        return int(text)

    @cached_property
    def daily_budget(self) -> float:
        text = self.get("LOCALGEM_DAILY_BUDGET_USD", "2")
        try:
            dollars = float(text.removeprefix("$"))
        except ValueError:
            dollars = math.nan
        if not 0 <= dollars < math.inf:
            raise Problem(
                f"LOCALGEM_DAILY_BUDGET_USD is {text!r}. Give dollars, such as 2 or 0.50."
            )
        return dollars

    @cached_property
    def zone(self) -> ZoneInfo:
        try:
            if name := self.get("LOCALGEM_TIMEZONE"):
                return find_zone(name)
            from tzlocal import get_localzone

            return get_localzone()
        except (Problem, LookupError, ValueError) as error:
            raise Problem(f"Set LOCALGEM_TIMEZONE. {error}") from error

    @cached_property
    def secrets(self) -> list[str]:
        """LocalGem's own credentials, longest first."""
        # A bot token is matched after its colon, which URLs spell as %3A.
        found = [
            value.rpartition(":")[2] if name == "TELEGRAM_BOT_TOKEN" else value
            for name, value in self.values.items()
            if SECRET_NAME.fullmatch(name)
        ]
        # Whoever has the address of a private subscription can read it.
        for name in filter(SECRET_ADDRESSES.fullmatch, self.values):
            found += [url.partition("#")[0] for url in self.get_list(name)]
        return sorted((s for s in found if len(s) >= SHORTEST_SECRET), key=len, reverse=True)

    @property
    def owners_secrets(self) -> list[str]:
        """The only ones that the process's environment can hold, whoever starts a program."""
        return (self._owners or self).secrets

    def hide(self, secret: str) -> None:
        """From now on, treat this as one of `secrets`."""
        if len(secret) >= SHORTEST_SECRET and secret not in self.secrets:
            self.secrets[:] = sorted([*self.secrets, secret], key=len, reverse=True)

    def redact(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, "[redacted]")
        return self._owners.redact(text) if self._owners else text


def find_zone(name: str) -> ZoneInfo:
    """The time zone of that IANA name, or of its city in English or translated, in any case."""
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        wanted = name.strip().replace(" ", "_").casefold()
        for known in (zones := sorted(available_timezones())):
            if wanted in (known.casefold(), known.casefold().rpartition("/")[2]):
                return ZoneInfo(known)
        for zone in map(ZoneInfo, zones):
            if loosely(zone_name(zone)) == loosely(name):
                return zone
    raise Problem(
        tr(
            "{name!r} is not a time zone. Use a name such as Europe/Paris or Asia/Kolkata.",
            name=name,
        )
    )


def _read(env_file: Path) -> dict[str, str | None]:
    try:
        return dotenv_values(env_file, interpolate=False)
    except (UnicodeError, OSError) as error:
        raise Problem(f"Cannot read {env_file}. Save it as UTF-8, readable by you.") from error


def _filled(pairs: Sequence[tuple[str, str | None]]) -> dict[str, str]:
    """The last value of each name that is not blank."""
    return {name: value.strip() for name, value in pairs if value and value.strip()}


def _default_home() -> Path:
    if CHECKOUT:
        return CHECKOUT / "data"
    from platformdirs import user_data_path

    return user_data_path("localgem", appauthor=False)


def _find_env_file(environment: Mapping[str, str]) -> Path:
    # Never the current folder's: another project's `.env` could point our key at its own server.
    chosen = environment.get("LOCALGEM_HOME")
    places = [Path(chosen).expanduser().resolve()] if chosen else []
    places.append(CHECKOUT or _default_home())
    files = [place / ".env" for place in places]
    return next((file for file in files if file.exists()), files[0])
