"""The dialogue that connects a calendar, and the check of what it saved."""

from urllib.parse import urlsplit

from localgem.kit.accounts import Accounts, cleared
from localgem.kit.addresses import with_scheme
from localgem.kit.google import Google, token_name
from localgem.kit.language import tr, tr_later
from localgem.kit.remote import Remote
from localgem.skill import Dialogue, Problem, Settings

CALDAV = ("LOCALGEM_CALDAV_URL", "LOCALGEM_CALDAV_USER", "LOCALGEM_CALDAV_PASSWORD")
FEEDS, GOOGLE = "LOCALGEM_CALENDAR_URLS", token_name("calendar")
# The name of the calendar for new events.
USUAL = "LOCALGEM_CALENDAR"
SERVERS = {"icloud": "https://caldav.icloud.com/", "fastmail": "https://caldav.fastmail.com/"}
KINDS = ("ics", "outlook", "google", *SERVERS, "caldav")
MENU = tr_later(
    "The local calendar needs no set-up. You can add one of these:\n"
    "• ics: any calendar's secret iCal address, Google's too; quickest, but read-only\n"
    "• outlook: Outlook.com or Microsoft 365, by the address that it publishes; read-only\n"
    "• google: Google Calendar, by signing in\n"
    "• icloud, fastmail, or caldav for another server, with an app password"
)
HOW_TO_PUBLISH = tr_later(
    "In Outlook on the web, open Settings, Calendar, Shared calendars, Publish a calendar. "
    'Choose "Can view all details", publish it, and copy the ICS link.'
)


def ask(remote: Remote, owner: Dialogue) -> dict[str, str]:
    owner.say(tr(MENU))
    kind = owner.ask(tr("Which one"), choices=KINDS, empty=tr("skip")).lower()
    if kind == "google":
        scopes = ("calendar.events", "calendar.calendarlist.readonly")
        return Google(remote, "calendar").sign_in(owner, "calendar-json.googleapis.com", *scopes)
    if kind == "outlook":
        owner.say(tr(HOW_TO_PUBLISH))
    if kind in ("ics", "outlook"):
        url = owner.ask(tr("Its address"), secret=True).partition("#")[0].replace(",", "%2C")
        name = owner.ask(tr("A name for it")).replace(",", " ")
        # The same name replaces an address that has changed.
        others = [old for old in remote.settings.get_list(FEEDS) if old.partition("#")[2] != name]
        return {FEEDS: ",".join([*others, f"{url}#{name}"])}
    if kind in (*SERVERS, "caldav"):
        url = SERVERS.get(kind) or owner.ask(tr("Server"))
        login = owner.ask(tr("User name")), owner.ask(tr("App password"), secret=True)
        return dict(zip(CALDAV, (with_scheme(url), *login), strict=True))
    if kind:
        raise Problem(tr("That is not one of the choices."))
    return {}


def held(settings: Settings) -> Accounts:
    found, feeds = {}, settings.get_list(FEEDS)
    for url in feeds:
        others = (other for other in feeds if feed_name(other) != feed_name(url))
        found[feed_name(url)] = {FEEDS: ",".join(others)}
    if settings.get(GOOGLE):
        found["Google Calendar"] = cleared(settings, GOOGLE)
    if server := settings.get(CALDAV[0]):
        found[urlsplit(server).hostname or "CalDAV"] = cleared(settings, *CALDAV)
    return found


def feed_name(url: str) -> str:
    parts = urlsplit(url)
    return parts.fragment or parts.hostname or tr("A subscription")


def check(remote: Remote, before: Settings | None = None) -> str:
    """Try each account; with `before`, only what differs from it."""
    from . import caldav, google, stores

    settings, names = remote.settings, []

    def is_new(*names: str) -> bool:
        return any(settings.get(n) != (before.get(n) if before else "") for n in names)

    if is_new(GOOGLE):
        entries = google.shown(Google(remote, "calendar"))
        names += [entry.get("summary") or entry["id"] for entry in entries]
    if is_new(*CALDAV):
        names += [found.name for found in caldav.Account(remote).discover()]
    for url in settings.get_list(FEEDS):
        if not before or url not in before.get_list(FEEDS):
            stores.download(remote, url)
            names.append(feed_name(url))
    return tr("Connected: {names}.", names=", ".join(names) or tr("no new calendar"))
