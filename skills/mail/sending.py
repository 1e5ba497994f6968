"""Handing a letter to the mail server, at most once. Everything here blocks: use a thread."""

import hashlib
import smtplib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial

from sqlalchemy import select, update

from localgem.kit.accounts import ADDRESS, WrongAnswer
from localgem.kit.formatting import DAY, MINUTE
from localgem.kit.language import joined, tr
from localgem.kit.remote import TIMEOUT, Remote
from localgem.skill import Context, Problem, Result, Settings, now

from . import connection, filing, imap, reading
from .account import PASSWORD, TOKEN, URLS, Account, Pool, accounts, connected, named, without_codes
from .letters import Letter
from .tables import MORE_DAYS, Accepted, Chase, Handle, set_handled

# Otherwise smtplib looks up this computer's name, and every recipient can read it.
GREETING = "[127.0.0.1]"
# How long after a send the server may still file a copy of its own.
LATEST_COPY = 3 * MINUTE


def send(ctx: Context, letter: Letter, number: int = 0) -> Result:
    """`number` tells apart the letters of one call."""
    account = letter.sender.account
    id = message_id(ctx, account, number)
    source = letter.source(ctx, id, with_bcc=False)
    with connect(account) as smtp:
        # A draft from another program may not be in ASCII.
        options = ["BODY=8BITMIME"] * (not source.isascii() and smtp.has_extn("8bitmime"))
        _expect(smtp.mail(letter.sender.address, options), tr("the sender"))
        # One by one, because `sendmail` would deliver to some when others are refused.
        for address in letter.addresses:
            _expect(smtp.rcpt(address), address)
        if smtp.sock:
            smtp.sock.settimeout(5 * MINUTE)
        try:
            _expect(smtp.data(source), tr("the mail"))
        except smtplib.SMTPServerDisconnected as error:
            if not _is_in_sent(ctx, account, id):
                raise Problem(
                    tr(
                        "The connection broke before the server answered, so the mail may or may "
                        "not have gone. Please check before it is sent again."
                    )
                ) from error
        accepted = Accepted(message_id=id, account=account.address, at=now())
        if letter.personal:
            accepted.recipients = ", ".join(map(str, (*letter.to, *letter.cc, *letter.bcc)))
            accepted.subject = letter.subject
        ctx.db.add(accepted)
    if letter.original is not None:
        set_handled(ctx, letter.original)
        if letter.verb == "Reply":
            overdue = update(Chase).filter_by(mail=letter.original, stage="told")
            ctx.db.run(overdue.values(stage="waiting", due_at=now() + MORE_DAYS * DAY))
    is_kept = _keep_copy(ctx, letter, accepted)
    with suppress(Problem):
        _mark_answered(ctx, letter)
    with suppress(Problem):
        drafts = select(Handle.id).filter_by(wording=letter.wording, filed=False)
        filing.move(ctx, {"trash": ctx.db.all(drafts)})
    receipt = tr("Sent “{subject}” to {recipients}", **letter.summary)
    if len(accounts(ctx)) > 1:
        receipt += tr(", from {own_address}", own_address=letter.sender.address)
    if not is_kept:
        receipt += ". " + tr("No copy could be put in Sent.")
    # The subject of a reply, a forward or a draft may be someone else's words.
    tainted = letter.verb != "Send" or letter.draft is not None
    return _sent(id, receipt, tainted=tainted)


def recover(ctx: Context) -> Result | None:
    """Proof that this call's mail went. That there is none proves nothing."""
    title = ctx.call.title if ctx.call else ""
    ids = {account: message_id(ctx, account) for account in accounts(ctx)}
    for id in ids.values():
        if ctx.db.get(Accepted, id):
            return _sent(id, tr("{title}: it went.", title=title))
    for account, id in ids.items():
        if folder := _is_in_sent(ctx, account, id):
            return _sent(
                id, tr("{title}: it went. I found it in {folder}.", title=title, folder=folder)
            )
    return None


def draft(ctx: Context, letter: Letter) -> Handle | None:
    """The draft, if it was found afterwards."""
    with connection.connect(ctx, letter.sender.account) as session:
        uid, _ = _file(ctx, session, "drafts", letter, message_id(ctx, session.account), "\\Draft")
        handles = reading.handles(ctx, session.fetch([uid] if uid else [], preview=1))
    for handle in handles:
        ctx.db.change(handle, wording=letter.wording)
    return next(iter(handles), None)


def discard(ctx: Context, account: Account, id: str, uid: int | None) -> None:
    with connection.connect(ctx, account) as session:
        session.open(session.make("drafts"), writing=True)
        # An edited draft may keep its Message-ID, but never its UID.
        uids = session.present([uid]) if uid else session.holding([id]).get(id, [])
        if not uids or any(item.mail.message_id != id for item in session.fetch(uids, preview=1)):
            raise Problem(tr("The draft has been sent, changed or deleted since."))
        session.transfer(uids, session.make("trash"), keep=False)


def drop_second_copies(ctx: Context, copies: Sequence[Accepted]) -> float:
    """Take our copy out of Sent where the server has since filed its own. Says when to look again.

    Which servers do so, and how soon, cannot be told from their names.
    """
    for address in {copy.account for copy in copies}:
        with suppress(Problem), connection.connect(ctx, named(ctx, address)) as session:
            session.open(session.make("sent"), writing=True)
            recent = session.recent()
            for copy in copies:
                uids = recent.get(copy.message_id, [])
                if copy.account == address and len(uids) > 1 and copy.copy_uid in uids:
                    _give_way(ctx, session, copy, max(set(uids) - {copy.copy_uid}))
    ages = [abs(now() - (copy.copied_at or 0)) for copy in copies]
    for copy, age in zip(copies, ages, strict=True):
        if age > LATEST_COPY:
            ctx.db.change(copy, copy_uid=None)
    return now() + max(1, min(ages))


def message_id(ctx: Context, account: Account, number: int = 0) -> str:
    """The same for a call before and after a restart, so that its mail can be looked for."""
    assert ctx.call is not None
    seed = f"{ctx.call.id} {ctx.call.at} {ctx.settings.home}{' ' * number}"
    return (
        f"<{hashlib.sha256(seed.encode()).hexdigest()[:32]}@{account.address.rpartition('@')[2]}>"
    )


def check(remote: Remote, before: Settings | None) -> str:
    """Try each account; with `before`, only those that differ from it."""
    every = connected(remote)
    changed = [
        account
        for account in every
        for old in [Account(Remote(before or remote.settings), account.number)]
        if any(account.get(n) != old.get(n) for n in (ADDRESS, PASSWORD, TOKEN, *URLS.values()))
    ]
    lines, failed, doubted = [], False, list[str]()
    for account in changed or every:
        try:
            lines.append(_check(account))
        except Problem as problem:
            lines.append(joined(": ", [account.address, str(problem)]))
            failed = True
            doubted += problem.questions if isinstance(problem, WrongAnswer) else ()
    if failed:
        raise WrongAnswer(joined(" ", lines), *doubted)
    return joined(" ", lines)


def _check(account: Account) -> str:
    with connect(account):
        if not account.url("imap"):
            return tr(
                "{address} can send. With no IMAP server it cannot read.", address=account.address
            )
    with closing(Pool()) as pool, connection.open_session(account, pool) as session:
        session.open(imap.INBOX)
    return tr("{address} can send and read.", address=account.address)


@contextmanager
def connect(account: Account) -> Iterator[smtplib.SMTP]:
    place = account.server("smtp")
    place.screen()
    try:
        with closing(
            smtplib.SMTP_SSL(place.host, place.port, GREETING, timeout=TIMEOUT, context=place.tls)
            if place.wrapped
            else smtplib.SMTP(place.host, place.port, GREETING, TIMEOUT)
        ) as smtp:
            if place.upgrades:
                smtp.starttls(context=place.tls)
            smtp.ehlo_or_helo_if_needed()
            if place.sign_in:
                # A token is too long for the command's own line.
                authenticate = partial(smtp.auth, "XOAUTH2", initial_response_ok=False)
                place.log_in_by_token(authenticate, smtplib.SMTPAuthenticationError)
            elif place.password and smtp.has_extn("auth"):
                if not place.password.isascii():
                    raise Problem(tr("Sending needs a password in ASCII. Make an app password."))
                smtp.login(place.user, place.password)
            yield smtp
            # Whatever happens to the goodbye, the mail has gone.
            with suppress(OSError):
                smtp.putcmd("quit")
    except smtplib.SMTPAuthenticationError as error:
        raise place.refused(error.smtp_error) from error
    except OSError as error:
        raise place.unreachable(error) from error


def _expect(reply: tuple[int, bytes], what: str) -> None:
    if not 200 <= reply[0] < 300:
        why = without_codes(reply[1])
        raise Problem(
            tr("Nothing was sent: the mail server refused {what} ({why}).", what=what, why=why)
        )


def _is_in_sent(ctx: Context, account: Account, id: str) -> str:
    """The folder's name, if so."""
    with suppress(Problem), connection.connect(ctx, account) as session:
        session.open(session.find("sent") or imap.INBOX)
        if session.holding([id]).get(id):
            return session.folder
    return ""


def _mark_answered(ctx: Context, letter: Letter) -> None:
    """So that the owner's other programs show it too."""
    if letter.references:
        copies = select(Handle.id).filter_by(message_id=letter.references[-1])
        known = copies.where(Handle.account.in_([each.address for each in accounts(ctx)]))
        filing.mark(ctx, ctx.db.all(known), "Answered", True)


def _keep_copy(ctx: Context, letter: Letter, accepted: Accepted) -> bool:
    account = letter.sender.account
    if not account.url("imap") or account.files_own_copy:
        return True
    with suppress(Problem), connection.connect(ctx, account) as session:
        uid, ours = _file(ctx, session, "sent", letter, accepted.message_id)
        if ours and "UIDPLUS" in session.capabilities:
            ctx.db.change(accepted, copy_uid=uid, copied_at=now())
        return uid is not None
    return False


def _give_way(ctx: Context, session: imap.Session, copy: Accepted, theirs: int) -> None:
    """Remove our copy. Its short id goes to the server's."""
    assert copy.copy_uid is not None
    session.expunge([copy.copy_uid])
    place = {"account": session.account.address, "folder": session.folder, "uid": copy.copy_uid}
    ctx.db.run(update(Handle).filter_by(**place, validity=session.validity).values(uid=theirs))
    ctx.db.change(copy, copy_uid=None)


def _file(
    ctx: Context, session: imap.Session, role: str, letter: Letter, id: str, *flags: str
) -> tuple[int | None, bool]:
    """The letter's UID in that folder, and whether it had to be put there."""
    session.open(folder := session.make(role))
    if uids := session.recent().get(id):
        return uids[-1], False
    session.append(folder, letter.source(ctx, id, with_bcc=True), "\\Seen", *flags)
    session.open(folder)
    return max(session.recent().get(id, []), default=None), True


def _sent(id: str, receipt: str, *, tainted: bool = True) -> Result:
    said = "The mail server accepted it."
    return Result(said, receipt=receipt, confirmed=True, tainted=tainted, made=[f"sent:{id}"])
