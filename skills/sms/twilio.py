"""Twilio's messages. Everything here blocks: use a thread."""

import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from localgem.kit.accounts import Accounts, Recipient, cleared, reconnect
from localgem.kit.language import tr, tr_later
from localgem.kit.remote import Remote, Unanswered, in_words
from localgem.skill import Dialogue, Problem, Result, Settings

Json = dict[str, Any]

NAMES = SID, TOKEN, SENDER = "LOCALGEM_TWILIO_SID", "LOCALGEM_TWILIO_TOKEN", "LOCALGEM_TWILIO_FROM"
UNDER_WAY = ("accepted", "queued", "sending")
PAUSES = (0.3, 1, 2)
# Not one of Twilio's templates; and two ways to say that the recipient is not verified.
TRIAL_ERRORS = (572006, 572002, 21608)
TRIAL = tr_later(
    "A Twilio trial sends only Twilio's own sample texts, to numbers that you have verified. "
    "Upgrade the account at https://console.twilio.com to send your own."
)


class TrialOnly(Problem):
    """Refused because the account has not been paid for."""


def is_connected(settings: Settings) -> bool:
    return all(map(settings.get, NAMES))


def held(settings: Settings) -> Accounts:
    return {"Twilio": cleared(settings, *NAMES)} if is_connected(settings) else {}


def send(remote: Remote, who: Recipient, text: str) -> Result:
    form = {"To": who.address, "From": remote.settings.get(SENDER), "Body": text}
    began = time.time()
    try:
        message = _call(remote, "POST", "/Messages", data=form)
    except Unanswered:
        if found := find(remote, who, text, began):
            return found
        raise
    # Twilio has it now, so failing to follow it is no failure to send.
    with suppress(Problem):
        for pause in PAUSES:
            if message["status"] in UNDER_WAY:
                time.sleep(pause)
                message = _call(remote, "GET", f"/Messages/{message['sid']}")
    return _outcome(who, message)


def find(remote: Remote, who: Recipient, text: str, since: float) -> Result | None:
    """Proof that it went. That there is none proves nothing."""
    query = {"To": who.address, "From": remote.settings.get(SENDER)}
    try:
        messages = _call(remote, "GET", "/Messages", params=query)["messages"]
    except Problem:
        return None
    for message in messages:
        created = parsedate_to_datetime(message["date_created"]).timestamp()
        # On an older trial account, Twilio puts words of its own before the text.
        if created >= int(since) and message["body"].endswith(text.strip()):
            return _outcome(who, message)
    return None


def ask(remote: Remote, owner: Dialogue) -> dict[str, str]:
    owner.say(tr("These are on the first page of https://console.twilio.com"))
    if not (sid := owner.ask(tr("Account SID"), empty="skip")):
        return {}
    token = owner.ask(tr("Auth token"), secret=True)
    sender = owner.ask(tr("Your Twilio number, as +15551234567"))
    return {SID: sid, TOKEN: token, SENDER: "".join(c for c in sender if c.isalnum() or c == "+")}


def check(remote: Remote) -> str:
    if _call(remote, "GET", "").get("type") == "Trial":
        return tr("Twilio accepts it, but this is a trial.") + " " + tr(TRIAL)
    return tr(
        "Twilio accepts it. Texts will come from {number}.", number=remote.settings.get(SENDER)
    )


def _outcome(who: Recipient, message: Json) -> Result:
    status = message["status"]
    if status in ("failed", "undelivered"):
        why = message.get("error_message") or tr("Twilio gave no reason")
        raise Problem(tr("The text was not delivered: {why}.", why=why))
    fates = {
        "delivered": tr_later("Texted {name}, and it arrived"),
        "sent": tr_later("Texted {name}"),
    }
    receipt = fates.get(status, tr_later("Texted {name}, and it is on its way"))
    return Result(
        f"Twilio says: {status}",
        receipt=tr(receipt, name=who.name or who.address),
        confirmed=status in ("sent", "delivered"),
        tainted=False,
    )


def _call(remote: Remote, method: str, path: str, **options: Any) -> Json:
    settings = remote.settings
    root = settings.get("LOCALGEM_TWILIO_URL", "https://api.twilio.com").rstrip("/")
    url = f"{root}/2010-04-01/Accounts/{settings.get(SID)}{path}.json"
    login = settings.get(SID), settings.get(TOKEN)
    response = remote.request("Twilio", method, url, auth=login, **options)
    if response.is_success:
        return dict(response.json())
    if response.status_code == 401:
        raise Problem(
            tr("Twilio refused the SID or token. {reconnect}", reconnect=reconnect("sms"))
        )
    error: Json = {}
    with suppress(ValueError, TypeError):
        error = dict(response.json())
    if error.get("code") in TRIAL_ERRORS:
        raise TrialOnly(tr("Nothing was sent.") + " " + tr(TRIAL))
    raise Problem(
        tr("Twilio refused: {message}", message=error.get("message") or in_words(response))
    )
