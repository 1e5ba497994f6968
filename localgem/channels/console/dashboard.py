"""One open tab: it is sent its view whenever that changes, and sends back what is pressed."""

import asyncio
import base64
import json
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress

from websockets.asyncio.server import ServerConnection, broadcast

from localgem.channels.console import views
from localgem.channels.console.channel import LIVE, PREFIX, Console
from localgem.errors import Problem, explain
from localgem.formatting import size
from localgem.kit.views import ROWS_AT_A_TIME, Control, Looking
from localgem.language import tr, tr_later
from localgem.markup import escape
from localgem.skill import Effect
from localgem.skill.declarations import Handler
from localgem.store.inbox import Incoming
from localgem.store.tables import SUCCEEDED, Call, CallState, Json, Turn
from localgem.tasks import invoke, until_one_ends

TAB = f"{PREFIX}tab:"
# Nothing wakes the page for a change on the disk, or for the work of another process.
LONGEST_WAIT = 2
# After a search it rests this many times as long, so that a slow one cannot hog the bot.
REST = 10
LONGEST_REST = 5
MOST_PAGES, LONGEST_QUERY = 80, 500
LARGEST_UPLOAD = 100_000_000
NOT_UNDERSTOOD = tr_later("The console didn't understand that. Reload the page.")
CHANGED = tr_later(
    "This was changed or removed after you opened it, so nothing was saved. "
    "Copy what you typed, close this, and look at it again."
)


class Dashboard:
    def __init__(self, console: Console, socket: ServerConnection) -> None:
        self._console, self._socket = console, socket
        # The page names its tab, so that what it started is still there after a drop.
        self._tab = secrets.token_hex(8)
        self._wanted: Json = {"view": "", "place": "", "query": "", "pages": 1}
        self._offered: dict[str, Control] = {}
        # The token of the card that was last decided in Approvals.
        self._decided = ""
        # Other tabs' conversations that were amid questions when this one opened, as on a reload.
        self._followed = {c for c in console.services.questions.asking if c.startswith(TAB)}
        # The tokens of cards that were left open. They wait in Approvals, out of the way.
        self._put_away: set[str] = set()
        self._shown = ""
        self._asked = asyncio.Event()
        # The file of the form that is being sent, which comes in pieces before it.
        self._upload = bytearray()

    @property
    def _tray(self) -> str:
        """The conversation of this tab's presses: their receipts, cards and questions."""
        return f"{TAB}{self._tab}"

    @property
    def _replies(self) -> str:
        """The conversation of the command that the view stands for, if it does."""
        return f"{self._tray}:command"

    async def run(self) -> None:
        await until_one_ends(self._listen(), self._keep_fresh())

    async def _listen(self) -> None:
        async for request in self._socket:
            # Apart, because a button may ask a question and wait for the answer.
            self._console.app.tasks.spawn(self._handle(request))

    async def _handle(self, text: str | bytes) -> None:
        answer: Json = {}
        try:
            if not isinstance(text, str) or not isinstance(request := json.loads(text), dict):
                raise Problem(tr(NOT_UNDERSTOOD))
            if "id" in request:
                answer["done"] = request["id"]
            if toast := await self._obey(request):
                answer["toast"] = toast
        except json.JSONDecodeError:
            answer["problem"] = tr(NOT_UNDERSTOOD)
        except Exception as error:  # noqa: BLE001 - the owner is told, whatever it was
            answer["problem"] = explain(error)
        if answer:
            broadcast([self._socket], json.dumps(answer))
        self._asked.set()
        self._console.refresh()

    async def _obey(self, request: Json) -> str:
        match request:
            case {"view": str(view)}:
                await self._look(view, request)
            case {"tap": str(tap)}:
                token = tap.partition(":")[0]
                if self._wanted["view"] == "approvals" and self._console.is_card(token):
                    self._decided = token
                return await self._console.tap(self._tray, tap)
            case {"press": str(name), "args": list(args)} if name in views.BUTTONS:
                return await self._press(name, [*args, *request.get("values", {}).values()])
            case {"control": str(key), "values": dict(values)}:
                return await self._use(key, values)
            case {"piece": str(piece), "start": int(start), "of": int(whole)}:
                self._take_piece(piece, start, whole)
            case {"answer": str(text), "to": str(message)}:
                conversation = self._console.conversation_of(message)
                if not self._console.services.questions.take(Incoming("", conversation, text)):
                    return tr("That question is closed.")
            case {"dismiss": True}:
                self._empty_tray()
            case _:
                raise Problem(tr(NOT_UNDERSTOOD))
        return ""

    async def _look(self, view: str, given: Json) -> None:
        defaults = {"place": "", "query": "", "pages": 1, "tab": self._tab}
        wanted = {name: given.get(name, default) for name, default in defaults.items()}
        if any(type(wanted[name]) is not type(default) for name, default in defaults.items()):
            raise Problem(tr(NOT_UNDERSTOOD))
        self._tab = str(wanted.pop("tab"))[:32]
        if self._wanted["view"] not in ("", view):
            self._empty_tray()
            self._offered = {}
        self._wanted, self._shown = wanted | {"view": view}, ""
        self._console.clear(self._replies)
        if view in self._console.replying:
            skill, command = self._console.app.controls.commands[view]
            ctx = self._console.app.gate.context(skill.name, self._replies)
            try:
                reply = await self._call(skill.name, command.function, ctx, wanted["query"])
            except Problem as problem:
                # Even words meant for the agent go no further: they were typed as a search.
                reply = escape(str(problem) or tr("Nothing matches that."))
            if reply and self._wanted == wanted | {"view": view}:
                ctx.say(reply, tainted=True)

    def _take_piece(self, piece: str, start: int, whole: int) -> None:
        if not start:
            self._upload = bytearray()
        if start != len(self._upload):
            raise Problem(tr("The upload was cut off. Try again."))
        self._upload += base64.b64decode(piece)
        if max(whole, len(self._upload)) > LARGEST_UPLOAD:
            self._upload = bytearray()
            raise Problem(tr("A file can be {size} at most.", size=size(LARGEST_UPLOAD)))

    async def _keep_upload(self, name: object, length: object) -> str:
        content, self._upload = bytes(self._upload), bytearray()
        if length != len(content):
            raise Problem(tr("The upload was cut off. Try again."))
        # With a source, it counts as sent to LocalGem, and not as written by it.
        source, folders = f"{self._tray}/{secrets.token_hex(8)}", self._console.services.folders
        return (await asyncio.to_thread(folders.receive, str(name), content, source)).path

    async def _use(self, key: str, values: Json) -> str:
        if not (control := self._offered.get(key)):
            raise Problem(tr("That is no longer on the page, so nothing was done."))
        if control.fields and key not in await asyncio.to_thread(self._on_offer):
            raise Problem(tr(CHANGED))
        for field in control.fields:
            if field.kind == "file" and isinstance(file := values.get(field.name), dict):
                values[field.name] = await self._keep_upload(file.get("name"), file.get("size"))
        params = control.shape({**control.params, **_filled_in(control, values)})
        if control.button:
            return await self._press(control.button, list(params.values()))
        if not control.request:
            return await self._act(control, params)
        self._empty_tray()
        words = " ".join([control.request, *params.values()])
        self._console.services.inbox.put(Incoming(secrets.token_hex(8), self._tray, words))
        return tr("I'm working on it. The answer will come here, and in Activity.")

    async def _press(self, handler: str, args: Sequence[object]) -> str:
        app, (skill, _, name) = self._console.app, handler.rpartition(".")
        self._empty_tray()
        if skill:
            button = app.catalogue.skill(skill).buttons[name]
            return await self._call(skill, button, app.gate.context(skill, self._tray), *args)
        # The core's buttons redraw Telegram's panels, of which a view has no need.
        unseen = f"{self._tray}:unseen"
        try:
            ctx = app.gate.context(conversation=unseen)
            return await self._call("", app.controls.core.buttons[name], ctx, *args)
        finally:
            self._console.clear(unseen)

    async def _call(self, skill: str, handler: Handler, *arguments: object) -> str:
        if self._console.services.permissions.level(skill) == "off":
            raise Problem(tr("You turned {skill} off. Turn it on again in Skills.", skill=skill))
        return str(await invoke(handler, *arguments) or "")

    async def _act(self, control: Control, params: Json) -> str:
        """As a turn of one call, which so has its cards, Undo and Stop, and outlives a restart."""
        services, turns = self._console.services, self._console.app.turns
        (skill, _, action), tray = control.action.partition("."), self._tray
        title = f"{tr(self._wanted['view'].capitalize())}: {control.label}"
        self._empty_tray()
        with services.db.transaction():
            turn = services.log.begin(tray, title=title, route="direct", background=True)
            call = Call(conversation=tray, skill=skill, action=action, params=params)
            call.turn_id, call.tainted = turn.id, False
            services.db.add(call)
        turns.start(turn, committed=True)
        await asyncio.wait([turns.running[turn.id].task])
        ended = services.db.get(Call, call.id) or call
        # The same press again may be given the card that it was given before.
        if card := services.outbox.in_slot(tray, f"card:{ended.card_id}"):
            self._put_away.discard(card.token)
        if control.fields and ended.state in (CallState.FAILED, CallState.INVALID):
            # It is told in the form, which keeps what was typed.
            self._empty_tray()
            if ended.state is CallState.INVALID:
                raise Problem(tr("Something here isn't filled in right."))
            raise Problem(ended.receipt or ended.result)
        if ended.view:
            self._show_answer(turn, ended, ended.view)
        is_silent = ended.state in SUCCEEDED and not self._console.messages(tray)
        return tr("There is nothing to show for that.") * is_silent

    def _show_answer(self, turn: Turn, call: Call, answer: str) -> None:
        """A change shows in its view and a chart is its own answer, but not what was looked up."""
        app = self._console.app
        effect = app.catalogue.action(call.skill, call.action, internal=True).effect
        has_file = any(message["file"] for message in self._console.messages(turn.conversation))
        if effect in (Effect.READ, Effect.FETCH) and not has_file:
            app.gate.context(call.skill, turn=turn).say(answer, tainted=True)

    def _on_offer(self) -> dict[str, Control]:
        """As things are now, and a page further, since new rows push the old ones down."""
        offered, wanted = dict[str, Control](), self._wanted
        looking = _looking(wanted | {"pages": wanted["pages"] + 1})
        views.snapshot(self._console, wanted["view"], looking, offered)
        return offered

    def _empty_tray(self) -> None:
        console = self._console
        if not any(m["asks"] and not m["card"] for m in views.told_after(console, self._decided)):
            self._decided = ""
        self._followed = self._followed & console.services.questions.asking
        if not (under_way := console.services.log.open_turns(self._tray)):
            console.clear(self._tray)
        else:
            console.clear_ended(self._tray, [turn.id for turn in under_way])
        self._put_away = {each["id"] for each in console.messages(self._tray) if each["card"]}

    async def _keep_fresh(self) -> None:
        with self._console.watching() as changed:
            while True:
                with suppress(TimeoutError):
                    async with asyncio.timeout(LONGEST_WAIT):
                        await changed.wait()
                changed.clear()
                self._asked.clear()
                began = time.monotonic()
                snapshot = await asyncio.to_thread(self._snapshot, self._wanted)
                rest = min(REST * (time.monotonic() - began), LONGEST_REST)
                if snapshot != self._shown:
                    self._shown = snapshot
                    await self._socket.send(snapshot)
                if self._wanted["query"]:
                    with suppress(TimeoutError):
                        async with asyncio.timeout(rest):
                            await self._asked.wait()

    def _snapshot(self, wanted: Json) -> str:
        console, looking = self._console, _looking(wanted)
        shown = views.snapshot(console, wanted["view"], looking, self._offered)
        told = console.messages(self._tray)
        # Their cards wait in Approvals.
        asked = [m for other in self._followed for m in console.messages(other) if not m["card"]]
        for each in (*asked, *views.told_after(console, self._decided)):
            told += [each] * all(each["id"] != known["id"] for known in told)
        shown["tray"] = [m for m in told if not m["closed"] and m["id"] not in self._put_away]
        shown |= {"messages": console.messages(self._replies), "live": console.messages(LIVE)}
        shown["command"] = wanted["view"] in console.replying
        return json.dumps(wanted | shown, default=str)


def _looking(wanted: Json) -> Looking:
    limit = ROWS_AT_A_TIME * min(max(wanted["pages"], 1), MOST_PAGES)
    return Looking(wanted["place"], wanted["query"].strip()[:LONGEST_QUERY], limit)


def _filled_in(control: Control, values: Json) -> Json:
    params: Json = {}
    for field in control.fields:
        value = str(values.get(field.name, ""))
        if value.strip() or (field.blank and field.name in values):
            lines = [line.strip() for line in value.splitlines() if line.strip()]
            read = {"lines": lines, "several": value.split(","), "long": value}
            params[field.name] = read.get(field.kind, value.strip())
        elif field.required and not control.only_changes:
            raise Problem(tr("“{label}” isn't filled in right.", label=field.label))
    return params
