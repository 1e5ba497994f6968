"""The API that skills are written against; docs/writing-a-skill.md is its manual.

A skill is a folder whose `__init__.py` defines `skill = Skill(...)`. Functions declared with `def`
run in a thread, so they may block; those declared with `async def` must not.
"""

from localgem.errors import Problem, explain
from localgem.household import Person, Role
from localgem.settings import Settings, find_zone
from localgem.skill.context import Context
from localgem.skill.declarations import Action, Skill
from localgem.skill.moving import Home, Offer, Timetable
from localgem.skill.values import (
    Claim,
    Denied,
    Dialogue,
    Effect,
    Finding,
    Fixable,
    ForAgent,
    NeedsTap,
    Plan,
    Result,
    Unavailable,
    Undo,
)
from localgem.store.forgetting import Erasure, gone
from localgem.store.history import Done, Said
from localgem.store.jobs import JobRun
from localgem.store.notices import QUIET_HOURS, SUMMARY_AT, USUAL_QUIET_HOURS
from localgem.store.outbox import Button, Enclosure
from localgem.store.position import Position
from localgem.store.preferences import LANGUAGE, TRIPS
from localgem.store.questions import Answer, Question
from localgem.store.schema import Schema
from localgem.store.steering import Listener
from localgem.store.tables import Json, Kind, now

__all__ = [
    "LANGUAGE",
    "QUIET_HOURS",
    "SUMMARY_AT",
    "TRIPS",
    "USUAL_QUIET_HOURS",
    "Action",
    "Answer",
    "Button",
    "Claim",
    "Context",
    "Denied",
    "Dialogue",
    "Done",
    "Effect",
    "Enclosure",
    "Erasure",
    "Finding",
    "Fixable",
    "ForAgent",
    "Home",
    "JobRun",
    "Json",
    "Kind",
    "Listener",
    "NeedsTap",
    "Offer",
    "Person",
    "Plan",
    "Position",
    "Problem",
    "Question",
    "Result",
    "Role",
    "Said",
    "Schema",
    "Settings",
    "Skill",
    "Timetable",
    "Unavailable",
    "Undo",
    "explain",
    "find_zone",
    "gone",
    "now",
]
