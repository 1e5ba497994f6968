"""Opening IMAP sessions. Everything here blocks: use a thread."""

import imaplib
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from contextvars import copy_context
from functools import partial
from typing import TypeVar

import imap_tools

from localgem.kit.language import joined, tr
from localgem.kit.remote import TIMEOUT
from localgem.skill import Context, Problem, Unavailable

from .account import ONLY_SENDS, Account, Pool, Server, accounts, hang_up
from .imap import Refused, Session

T = TypeVar("T")

LONGEST_REST = 150
PULSE = 3


def connect(ctx: Context, account: Account) -> AbstractContextManager[Session]:
    if not account.url("imap"):
        raise Unavailable(tr(ONLY_SENDS))
    return open_session(account, ctx.shared(Pool))


def in_each(
    ctx: Context, work: Callable[[Session], T], chosen: Sequence[Account] = ()
) -> tuple[list[T], str]:
    """Work in the accounts side by side. Returns the results, and why any account gave none.

    If none gave one, that is raised.
    """
    if not (readable := [each for each in chosen or accounts(ctx) if each.url("imap")]):
        raise Unavailable(tr(ONLY_SENDS))

    def attempt(account: Account) -> T:
        with connect(ctx, account) as session:
            return work(session)

    if len(readable) == 1:
        return [attempt(readable[0])], ""
    with ThreadPoolExecutor(len(readable)) as threads:
        # With the context, which holds the owner's language.
        attempts = [threads.submit(copy_context().run, attempt, account) for account in readable]
    results, failures = [], []
    for account, outcome in zip(readable, attempts, strict=True):
        try:
            results.append(outcome.result())
        except Problem as problem:
            failures.append(joined(": ", [account.address, str(problem)]))
    if not results:
        raise Problem(joined(" ", failures))
    return results, joined(" ", failures)


@contextmanager
def open_session(account: Account, pool: Pool) -> Iterator[Session]:
    place, resting = account.server("imap"), pool.boxes[account.number]
    try:
        with ExitStack() as on_failure:
            box = _rested(resting) or _log_in(place)
            on_failure.callback(hang_up, box)
            yield Session(box, account)
            if not resting and resting is pool.boxes[account.number]:
                resting.append((time.time(), box))
                on_failure.pop_all()
    except imap_tools.MailboxLoginError as error:
        raise place.refused(error.command_result[1][-1]) from error
    except imap_tools.UnexpectedCommandStatusError as error:
        raise Refused(error.command_result[1][-1]) from error
    except (OSError, imaplib.IMAP4.error) as error:
        # Microsoft's answer when the mailbox is someone else's, or closed to IMAP.
        if "authenticated but not connected" in str(error):
            raise place.refused(tr("it signed in, but opened no mailbox")) from error
        raise place.unreachable(error) from error


def _rested(resting: deque[tuple[float, imap_tools.BaseMailBox]]) -> imap_tools.BaseMailBox | None:
    try:
        since, box = resting.pop()
    except IndexError:
        return None
    with suppress(OSError, imaplib.IMAP4.error):
        box.client.sock.settimeout(PULSE)
        if time.time() - since < LONGEST_REST and box.client.noop()[0] == "OK":
            box.client.sock.settimeout(TIMEOUT)
            return box
    hang_up(box)
    return None


def _log_in(place: Server) -> imap_tools.BaseMailBox:
    place.screen()
    box: imap_tools.BaseMailBox
    if place.wrapped:
        box = imap_tools.MailBox(place.host, place.port, TIMEOUT, ssl_context=place.tls)
    else:
        box = imap_tools.MailBoxUnencrypted(place.host, place.port, TIMEOUT)
    with ExitStack() as on_failure:
        on_failure.callback(hang_up, box)
        if place.upgrades:
            box.client.starttls(place.tls)
        if place.sign_in:
            try:
                place.log_in_by_token(
                    partial(box.client.authenticate, "XOAUTH2"), imaplib.IMAP4.error
                )
            except imaplib.IMAP4.abort:
                raise
            except imaplib.IMAP4.error as error:
                raise place.refused(error.args[0]) from error
        else:
            login = box.login if place.password.isascii() else box.login_utf8
            login(place.user, place.password, initial_folder=None)
        on_failure.pop_all()
    return box
