"""Text as vectors: masked, and within the budget like every other call."""

import asyncio
from collections.abc import Sequence
from typing import Any

from localgem.gemini.client import Gemini
from localgem.gemini.failures import GeminiFailure, Trouble
from localgem.gemini.models import price
from localgem.gemini.steps import estimate_tokens
from localgem.language import tr

DIMENSIONS = 256


async def embed(
    gemini: Gemini, texts: Sequence[str], *, query: bool = False, deadline: float = 60
) -> list[list[float]]:
    """One vector for each of up to 100 texts. It tries once, and raises `GeminiFailure`."""
    model, sdk = gemini.model("embedding"), await gemini.transport.sdk()
    prefix = "task: search result | query: " if query else "title: none | text: "
    hidden = await asyncio.to_thread(lambda: [prefix + gemini.vault.hide(text) for text in texts])
    # Bare strings would be joined, and get one vector between them.
    contents: Any = [{"parts": [{"text": text}]} for text in hidden]
    # The reply counts no tokens, so the charge is an estimate on the high side.
    cost = price(model).dollars(estimate_tokens(hidden))
    with gemini.budget.charging("embeddings", model, least=cost, most=cost) as charge:
        try:
            async with gemini.transport.translating(model, deadline):
                reply = await sdk.models.embed_content(
                    model=model, contents=contents, config={"output_dimensionality": DIMENSIONS}
                )
        except GeminiFailure:
            gemini.budget.settle(charge, 0)
            raise
    vectors = [embedding.values or [] for embedding in reply.embeddings or []]
    if [len(vector) for vector in vectors] != [DIMENSIONS] * len(texts):
        raise GeminiFailure(Trouble.UNKNOWN, model, detail=tr("the embeddings had the wrong shape"))
    return vectors
