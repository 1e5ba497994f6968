"""Real mail and calendar servers on loopback."""

import asyncio
import imaplib
import os
import re
import shutil
import socket
import ssl
import subprocess
import sys
import tempfile
import time
from base64 import b64decode
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from email import message_from_bytes, policy
from email.message import EmailMessage
from email.utils import make_msgid
from pathlib import Path

from aiosmtpd.smtp import SMTP, AuthResult
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PASSWORD = "abcd-efgh-ijkl-mnop"
HOST = "mail.example"
DOVECOT = """
base_dir = {root}/run
state_dir = {root}/run
log_path = {root}/log
protocols = imap
listen = 127.0.0.1
default_login_user = {user}
default_internal_user = {user}
default_internal_group = {group}
first_valid_uid = 1
ssl_cert = <{root}/certificate.pem
ssl_key = <{root}/certificate.pem
auth_failure_delay = 0
mail_location = mdbox:{root}/mail/%u
mail_fsync = never
passdb {{
  driver = static
  mechanisms = plain
  args = password={password}
}}
userdb {{
  driver = static
  args = home={root}/mail/%u
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  service_count = 0
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
namespace inbox {{
  inbox = yes
  mailbox "Sent Messages" {{
    auto = create
    special_use = \\Sent
  }}
  mailbox Bin {{
    auto = create
    special_use = \\Trash
  }}
  mailbox "All Mail" {{
    special_use = \\All
  }}
}}
{extra}
"""
# LocalGem is given no password for such a server. The owner's own program still has one.
XOAUTH2 = """
auth_mechanisms = plain xoauth2
passdb {{
  driver = oauth2
  mechanisms = xoauth2
  args = {root}/oauth2.conf
}}
"""
OAUTH2 = """introspection_mode = post
introspection_url = {url}
active_attribute = active
active_value = true
"""
# As Outlook writes one.
INVITATION = """BEGIN:VCALENDAR
METHOD:{method}
PRODID:Microsoft Exchange Server 2010
VERSION:2.0
BEGIN:VTIMEZONE
TZID:W. Europe Standard Time
BEGIN:STANDARD
DTSTART:16010101T030000
TZOFFSETFROM:+0200
TZOFFSETTO:+0100
RRULE:FREQ=YEARLY;INTERVAL=1;BYDAY=-1SU;BYMONTH=10
END:STANDARD
BEGIN:DAYLIGHT
DTSTART:16010101T020000
TZOFFSETFROM:+0100
TZOFFSETTO:+0200
RRULE:FREQ=YEARLY;INTERVAL=1;BYDAY=-1SU;BYMONTH=3
END:DAYLIGHT
END:VTIMEZONE
BEGIN:VEVENT
ORGANIZER;CN=Olga:mailto:{organiser}
ATTENDEE;ROLE=REQ-PARTICIPANT;PARTSTAT=NEEDS-ACTION;RSVP=TRUE;CN=Ada:mai
 lto:{guest}
ATTENDEE;PARTSTAT=NEEDS-ACTION:MAILTO:guest@example.org
UID:{uid}
SUMMARY;LANGUAGE=de-DE:Planning für Q2
DTSTART;TZID=W. Europe Standard Time:{start}
DURATION:PT1H
DTSTAMP:20270101T090000Z
SEQUENCE:{sequence}
LOCATION:Room 1{more}
BEGIN:VALARM
ACTION:DISPLAY
DESCRIPTION:REMINDER
TRIGGER;RELATED=START:-PT15M
END:VALARM
END:VEVENT
END:VCALENDAR
"""


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [bound.getsockname()[1] for bound in sockets]
    for bound in sockets:
        bound.close()
    return ports


@contextmanager
def serving(command, port, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            deadline = time.monotonic() + 60
            while True:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                assert process.poll() is None and time.monotonic() < deadline, command
                time.sleep(0.02)
            yield
        finally:
            process.terminate()


def certificate(host=HOST):
    """A key and a self-signed certificate for that host alone."""
    key, today = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, host)])
    validity = today - timedelta(days=1), today + timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, *validity)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), False)
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    private = key.private_bytes(pem, form, serialization.NoEncryption())
    return private + builder.sign(key, hashes.SHA256()).public_bytes(pem)


@dataclass
class Dovecot:
    root: Path
    port: int
    tls_port: int

    @property
    def certificate(self):
        return self.root / "certificate.pem"


@contextmanager
def dovecot(extra="", tokens=""):
    """Any user name has an empty mailbox of its own. `tokens` is where it checks XOAUTH2's."""
    import grp
    import pwd

    program = shutil.which("dovecot", path=f"{os.environ['PATH']}:/usr/sbin")
    assert program, "Install dovecot-imapd, as scripts/test does."
    # Dovecot will not handle mail as root.
    user = pwd.getpwuid(os.getuid()) if os.getuid() else pwd.getpwnam("nobody")
    other = {} if os.getuid() else {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
    # Not pytest's folder, which is closed to other users and too long a path for a socket.
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        server = Dovecot(Path(folder), *free_ports(2))
        names = {"user": user.pw_name, "group": grp.getgrgid(user.pw_gid).gr_name}
        config = server.root / "dovecot.conf"
        if tokens:
            extra += XOAUTH2.format(root=folder)
            (server.root / "oauth2.conf").write_text(OAUTH2.format(url=tokens))
        config.write_text(DOVECOT.format(**vars(server), **names, password=PASSWORD, extra=extra))
        server.certificate.write_bytes(certificate())
        for path in (server.root, config, server.certificate):
            os.chown(path, user.pw_uid, -1)
        with serving([program, "-F", "-c", config], server.port, **other):
            yield server


@contextmanager
def radicale(folder):
    """Yields its address. The users are user0 to user99."""
    [port] = free_ports(1)
    (folder / "users").write_text("".join(f"user{n}:{PASSWORD}\n" for n in range(100)))
    (folder / "config").write_text(
        f"[server]\nhosts = 127.0.0.1:{port}\n"
        f"[auth]\ntype = htpasswd\nhtpasswd_filename = {folder}/users\n"
        "htpasswd_encryption = plain\ndelay = 0\n"
        f"[storage]\nfilesystem_folder = {folder}/data\n"
        "[logging]\nlevel = error\n"
    )
    with serving([sys.executable, "-m", "radicale", "--config", folder / "config"], port):
        yield f"http://127.0.0.1:{port}/"


def mail(subject="Hello", body="Hi there.", sender="Sam <sam@example.com>", **headers):
    message = EmailMessage(policy.SMTP)
    headers = {"Message_ID": make_msgid(domain="example.com"), "To": "ada@example.com"} | headers
    for name, value in {"From": sender, "Subject": subject, **headers}.items():
        message[name.replace("_", "-")] = value
    message.set_content(body)
    return message


def invitation(guest, *lines, padding=0, sender="", **given):
    """`given` fills in INVITATION, and the rest of it are headers."""
    usual = {"method": "REQUEST", "organiser": "olga@example.org", "uid": "7@example.org"}
    usual |= {"start": "20980324T100000", "sequence": 0}
    fields = {name: given.pop(name, value) for name, value in usual.items()}
    text = INVITATION.format(**fields, guest=guest, more="".join(f"\n{line}" for line in lines))
    message = mail(
        "Planning",
        "Join us.\n" * (1 + padding // 9),
        sender or fields["organiser"],
        To=guest,
        **given,
    )
    message.add_alternative(text, subtype="calendar", params={"method": fields["method"]})
    return message


def in_days(days):
    return str(datetime.now(UTC).date() + timedelta(days=days))


class Mailbox:
    """The owner's mailbox, as their mail program sees it."""

    def __init__(self, server, address):
        self.server, self.address = server, address
        self.imap = imaplib.IMAP4("127.0.0.1", server.port)
        self.imap.login(address, PASSWORD)

    @property
    def env(self):
        return {
            "LOCALGEM_MAIL_ADDRESS": self.address,
            "LOCALGEM_MAIL_PASSWORD": PASSWORD,
            "LOCALGEM_IMAP_URL": f"imap://127.0.0.1:{self.server.port}",
        }

    def add(self, message, folder="INBOX", flags="", at=None):
        if folder != "INBOX":
            self.imap.create(f'"{folder}"')
        assert self.imap.append(f'"{folder}"', flags or None, at, bytes(message))[0] == "OK"

    def fill(self, count, seen=0, folder="INBOX"):
        """Many mails in one MULTIAPPEND, of which the oldest `seen` are read."""
        texts = (f"Subject: Mail {n}\r\nMessage-ID: <{n}@x>\r\n\r\nText.\r\n" for n in range(count))
        flags = ("(\\Seen)" if n < seen else "()" for n in range(count))
        parts = (
            f"{flag} {{{len(text)}+}}\r\n{text}" for flag, text in zip(flags, texts, strict=True)
        )
        # Sent bare, since newer Pythons refuse a line break in a command.
        self.imap.send(f"fill APPEND {folder} {' '.join(parts)}\r\n".encode())
        answer = next(line for line in iter(self.imap.readline, b"") if line.startswith(b"fill "))
        assert answer.startswith(b"fill OK"), answer

    def mails(self, folder="INBOX", criteria="ALL"):
        if self.imap.select(f'"{folder}"', readonly=True)[0] != "OK":
            return []
        numbers = b",".join(self.imap.search(None, criteria)[1][0].split())
        fetched = self.imap.fetch(numbers, "(BODY.PEEK[])")[1] if numbers else []
        sources = [item[1] for item in fetched if isinstance(item, tuple)]
        return [message_from_bytes(source, policy=policy.default) for source in sources]

    def subjects(self, folder="INBOX", criteria="ALL"):
        return sorted(str(found["subject"]) for found in self.mails(folder, criteria))


class Provider:
    """Stands before Dovecot, and refuses the searches that hold a word in `refuses`.

    As `gmail` it finds nothing by References, and every mail asked about is in the thread of the
    mails with the header `X-Thread: 77`. It has `labels`, and those that are added go in `added`.
    """

    def __init__(self, port):
        self.port, self.refuses, self.gmail = port, (), False
        self.labels, self.added = b"", []

    async def serve(self, commands, client):
        answers, dovecot = await asyncio.open_connection("127.0.0.1", self.port)
        relay = asyncio.create_task(self._relay(answers, client))
        try:
            with suppress(ConnectionError):
                while line := await commands.readline():
                    self._handle(line, client, dovecot)
        finally:
            relay.cancel()
            dovecot.close()
            client.close()

    def _handle(self, line, client, dovecot):
        tag = line.partition(b" ")[0]
        if b" SEARCH " in line and any(word.encode() in line for word in self.refuses):
            client.write(tag + b" NO [SERVERBUG] UID SEARCH Server error\r\n")
        elif not self.gmail:
            dovecot.write(line)
        elif asked := re.search(rb"FETCH (\d+) \(X-GM-THRID\)", line):
            client.write(b"* 1 FETCH (X-GM-THRID 77 UID %b)\r\n%b OK Success\r\n" % (asked[1], tag))
        elif asked := re.search(rb"FETCH (\d+) \(X-GM-LABELS\)", line):
            labels = b"* 1 FETCH (X-GM-LABELS (%b) UID %b)" % (self.labels, asked[1])
            client.write(b"%b\r\n%b OK Success\r\n" % (labels, tag))
        elif added := re.search(rb"STORE \d+ \+X-GM-LABELS \((.*)\)", line):
            self.added.append(added[1])
            client.write(tag + b" OK Success\r\n")
        else:
            blind = line.replace(b"HEADER References", b"HEADER X-Nothing")
            dovecot.write(blind.replace(b"X-GM-THRID", b"HEADER X-Thread"))

    async def _relay(self, answers, client):
        while line := await answers.readline():
            extra = b" X-GM-EXT-1" * (self.gmail and line.startswith(b"* CAPABILITY"))
            client.write(line.replace(b"IMAP4rev1", b"IMAP4rev1" + extra))


class LongLines(SMTP):
    # What RFC 4954 allows the answer to a challenge.
    line_length_limit = 12_288


class Postman:
    """aiosmtpd. `after` runs when a mail has been taken, before the server answers.

    With `tokens`, it takes only those, by XOAUTH2 and for that `user`.
    """

    def __init__(self, user="", tokens=None):
        self._user, self._tokens = user, tokens
        self.envelopes, self.logins, self.after, self._servers = [], [], None, []

    @property
    def mails(self):
        return [message_from_bytes(e.content, policy=policy.default) for e in self.envelopes]

    async def listen(self, loop, scheme="smtp", pem=None, login=True):
        self._needs_login = login
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER) if pem else None
        if pem:
            context.load_cert_chain(pem)
        options = {"authenticator": self._login}
        options |= {"tls_context": context if scheme == "smtp" else None}
        server = await loop.create_server(
            lambda: LongLines(self, hostname=HOST, auth_require_tls=not login, **options),
            "127.0.0.1",
            ssl=context if scheme == "smtps" else None,
        )
        self._servers.append(server)
        return server.sockets[0].getsockname()[1]

    def close(self):
        for server in self._servers:
            server.close()

    def _login(self, server, session, envelope, mechanism, given):
        self.logins.append(given.login.decode())
        is_right = given.password.decode() == PASSWORD and self._tokens is None
        return AuthResult(success=is_right, handled=False)

    async def auth_XOAUTH2(self, server, arguments):
        await server.push("334 ")
        given = b64decode(await server._reader.readline()).decode()
        right = [f"user={self._user}\1auth=Bearer {token}\1\1" for token in self._tokens or ()]
        return AuthResult(success=given in right, handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if self._needs_login and not session.authenticated:
            return "530 5.7.0 Authentication required"
        if address.startswith("nobody@"):
            return "550 5.1.1 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if b"BUY NOW" in envelope.content:
            return "554 5.7.1 Looks like spam"
        self.envelopes.append(envelope)
        if self.after:
            await self.after(server)
        return f"250 2.0.0 Queued as Q{len(self.envelopes)}"
