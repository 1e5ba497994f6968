"""In a group, the shared agent takes its language, budget, model and limits from who is speaking.

Nothing else of a person's own agent is reachable from there.
"""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from localgem.gemini.budget import Budget
from localgem.gemini.client import Gemini, Request
from localgem.gemini.models import Role
from localgem.gemini.steps import Reply
from localgem.household import Household, Person
from localgem.language import ENGLISH, Language
from localgem.services import Services
from localgem.store.preferences import Level, Permissions
from localgem.tasks import Tasks

# At a start, the members' agents open a moment after the shared one.
GLANCE, GLANCES = 0.1, 50

Opened = Callable[[Person], Services | None]


class Speaker:
    def __init__(self, household: Household, opened: Opened) -> None:
        self._household, self._opened = household, opened

    @property
    def agent(self) -> Services | None:
        return self._opened(person) if (person := self._household.speaker) else None

    @property
    def agent_or_owners(self) -> Services | None:
        return self.agent or next(map(self._opened, self._household.people), None)

    async def until_open(self) -> None:
        for _ in range(GLANCES):
            if self.agent or not self._household.speaker:
                return
            await asyncio.sleep(GLANCE)


class SpeakersLanguage(Language):
    def __init__(self, speaker: Speaker) -> None:
        self._speaker = speaker

    @property
    def code(self) -> str:
        return agent.language.code if (agent := self._speaker.agent_or_owners) else ENGLISH

    @code.setter
    def code(self, _: str) -> None:
        """The shared agent has none of its own."""


class SpeakersPermissions(Permissions):
    def __init__(self, shared: Services, speaker: Speaker) -> None:
        super().__init__(shared.preferences)
        self._speaker = speaker

    @property
    def limited(self) -> dict[str, Level]:
        return agent.permissions.limited if (agent := self._speaker.agent) else {}


class SpeakersGemini(Gemini):
    def __init__(self, shared: Services, speaker: Speaker) -> None:
        transport, budget = shared.gemini.transport, shared.gemini.budget
        super().__init__(shared.settings, shared.db, shared.preferences, transport, budget)
        self._speaker = speaker

    @property
    def payer(self) -> Budget:
        return agent.gemini.budget if (agent := self._speaker.agent) else self.budget

    def model(self, role: Role) -> str:
        agent = self._speaker.agent_or_owners
        return agent.gemini.model(role) if agent else super().model(role)

    async def generate(self, request: Request, **listeners: Any) -> Reply:
        await self._speaker.until_open()
        if self._speaker.agent:
            # Negative, since the payer has turns of their own with the same numbers.
            request = replace(request, purpose="groups", turn_id=-(request.turn_id or 0) or None)
        return await super().generate(request, **listeners)


def following(shared: Services, opened: Opened) -> Services:
    speaker = Speaker(shared.household, opened)
    language = SpeakersLanguage(speaker)
    return replace(
        shared,
        language=language,
        tasks=Tasks(language, private=True),
        permissions=SpeakersPermissions(shared, speaker),
        gemini=SpeakersGemini(shared, speaker),
    )
