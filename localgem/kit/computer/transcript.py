"""What the model is shown. It stays the same size however long the task runs."""

import json
from collections import deque
from dataclasses import dataclass

from localgem.errors import Problem
from localgem.formatting import shorten
from localgem.gemini.steps import function_result, media_block, text_block, user_input
from localgem.kit.computer.surface import PICTURE_TYPE, View
from localgem.language import tr
from localgem.skill import Json

WHOLE_ROUNDS = 3
LISTED_STEPS = 20
LONGEST_NOTES = 8000


@dataclass(frozen=True)
class Round:
    """One reply of the model, what came of each of its calls and where, and the view after them."""

    steps: list[Json]
    results: list[tuple[Json, Json]]
    view: View


class Transcript:
    def __init__(self, task: str, view: View, corrections: list[str]) -> None:
        self._task, self._first, self._corrections = task, view, corrections
        self._rounds: deque[Round] = deque(maxlen=WHOLE_ROUNDS)
        self._earlier: deque[str] = deque(maxlen=LISTED_STEPS)
        self.notes: list[str] = []

    def note(self, text: str) -> None:
        if sum(map(len, self.notes)) + len(text) > LONGEST_NOTES:
            raise Problem(tr("The notes are full. Finish with what you have."))
        self.notes.append(text)

    def add(self, latest: Round) -> None:
        if len(self._rounds) == WHOLE_ROUNDS:
            self._earlier.extend(_summary(*pair) for pair in self._rounds[0].results)
        self._rounds.append(latest)

    def steps(self) -> list[Json]:
        sections = {
            "Task": [self._task],
            "The owner has since said this, which overrides the task": self._corrections,
            "Your notes": self.notes,
            "Earlier steps": self._earlier,
        }
        opening: list[str | Json] = [
            f"{title}:\n" + "\n".join(lines) for title, lines in sections.items() if lines
        ]
        if not self._rounds:
            opening += _blocks(self._first.facts, self._first)
        steps = [user_input(*opening)]
        for past in self._rounds:
            steps += past.steps
            latest, facts = past is self._rounds[-1], past.view.facts
            for call, result in past.results:
                last = call is past.results[-1][0]
                told = (facts if latest and last else {}) | result
                steps.append(function_result(call, _blocks(told, past.view if last else None)))
        return steps


def _blocks(facts: Json, view: View | None) -> list[Json]:
    # Pages can hold lone surrogates, which Gemini refuses.
    text = json.dumps(facts, ensure_ascii=False).encode(errors="replace").decode()
    return [text_block(text), *([media_block(PICTURE_TYPE, view.picture)] if view else [])]


def _summary(call: Json, result: Json) -> str:
    args = call.get("arguments") or {}
    about = args.get("intent") or json.dumps(args, ensure_ascii=False)
    return shorten(f"{call['name']}{' (failed)' if 'error' in result else ''}: {about}", 120)
