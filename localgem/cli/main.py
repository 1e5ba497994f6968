"""The `localgem` command. Each subcommand loads only what it needs."""

import argparse
import gc
import io
import os
import sys
from collections.abc import Container, Sequence
from importlib import import_module

from localgem.errors import explain


def parser(words: Sequence[str] = ("--help",)) -> argparse.ArgumentParser:
    """With the skills' commands, unless `words` plainly needs none: finding them is slow."""
    top = argparse.ArgumentParser(
        prog="localgem",
        description="A personal agent that runs on your computer and answers on Telegram.",
    )
    top.add_argument("--version", action="store_true", help="print the version")
    top.add_argument("--home", metavar="FOLDER", help="the data folder, as LOCALGEM_HOME sets it")
    top.set_defaults(handler="bot:run", trial=False)
    commands = top.add_subparsers(title="commands", metavar="COMMAND")

    def add(name: str, handler: str, purpose: str) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=purpose, description=purpose)
        command.set_defaults(handler=handler, command=name, words=[])
        return command

    run = add("run", "bot:run", "start the Telegram bot (the default)")
    # The updater of every earlier version relies on this.
    run.add_argument("--trial", action="store_true", help=argparse.SUPPRESS)
    setup = add("setup", "setup:setup", "enter your keys and time zone, or connect an account")
    setup.add_argument("skill", nargs="?", help="the skill to connect, such as mail")
    chat = add("chat", "talk:chat", "talk to the agent in this terminal")
    chat.add_argument("--debug", action="store_true", help="show every route, call and result")
    chat.add_argument("--yes", action="store_true", help="with --debug, approve every card")
    ask = add("ask", "talk:ask", "ask one thing and print the answer")
    ask.add_argument("text", nargs="+")
    ask.add_argument("--file", action="append", default=[], help="attach a file")
    skills = add("skills", "tools:skills", "list the skills and their actions")
    skills.add_argument("--json", action="store_true")
    console = add("console", "console:console", "open the local page")
    console.add_argument("--no-open", action="store_true", help="only print its address")
    skill = add("skill", "action:skill", "run one action as the owner, and print its result")
    skill.add_argument("name")
    skill.add_argument("action")
    skill.add_argument("--params", default="{}", metavar="JSON")
    add("route", "route:route", "print lookup or agent for each line of standard input")
    doctor = add("doctor", "doctor:doctor", "check keys, models, database and protections")
    doctor.add_argument("--json", action="store_true")
    doctor.add_argument("--live", action="store_true", help="also try real calls, for a few cents")
    service = add("service", "service:service", "run the bot in the background")
    service.add_argument("verb", choices=["install", "status", "logs", "remove"])
    backup = add("backup", "backup:backup", "save your data in a zip file, even while running")
    backup.add_argument("file", nargs="?", help="a file or folder; the current one by default")
    restore = add("restore", "backup:restore", "put a backup back, keeping what it replaces")
    restore.add_argument("file", nargs="?", help="a zip; without one, the last automatic backup")
    restore.add_argument("--afresh", action="store_true", help="start with an empty database")
    update = add("update", "update:update", "install the newest version, or go back if it fails")
    update.add_argument("url", nargs="?", default="", help="a git repository to take it from")
    moving = add("import", "importing:bring_over", "bring over an OpenClaw or Hermes home")
    moving.add_argument("folder", nargs="?", help="~/.openclaw or ~/.hermes by default")
    moving.add_argument("--yes", action="store_true", help="approve all that is shown")
    completion = add("completion", "main:completion", "print a shell completion script")
    completion.add_argument("shell", choices=["bash", "zsh", "fish", "powershell"])
    if _needs_skills(words, commands.choices):
        for name, purpose in import_module("localgem.cli.tools").commands_of_skills().items():
            # A skill that is named as one of the core's commands can only add to `skills`.
            if name == "skills" or name not in commands.choices:
                command = commands.choices.get(name) or add(name, "tools:delegate", purpose)
                command.add_argument("words", nargs=argparse.REMAINDER, help=purpose)
    return top


def _needs_skills(words: Sequence[str], known: Container[str]) -> bool:
    glance = argparse.ArgumentParser("localgem", add_help=False)
    glance.add_argument("--home")
    rest = glance.parse_known_args(words)[1]
    named = next((word for word in rest if word != "--version"), "run")
    return named == "skills" or named not in known


def completion(arguments: argparse.Namespace) -> None:
    import shtab

    print(shtab.complete(parser(), arguments.shell))


def main() -> int:
    # What a start makes is nearly all kept. A command that runs on calls `footprint.settle`.
    gc.set_threshold(300_000)
    arguments = parser(sys.argv[1:]).parse_args()
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    if arguments.home:
        os.environ["LOCALGEM_HOME"] = arguments.home
    try:
        if arguments.version:
            print(import_module("importlib.metadata").version("localgem"))
            return 0
        module, function = arguments.handler.split(":")
        return int(getattr(import_module(f"localgem.cli.{module}"), function)(arguments) or 0)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader has gone, as with `| head`; flushing at exit would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:  # noqa: BLE001 - the owner never sees a traceback
        print(explain(error), file=sys.stderr)
        return 1
    finally:
        # The collection at exit would take a fifth of a short command's time.
        gc.freeze()
