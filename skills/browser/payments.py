"""Recognising the step that spends money, from what the page is about to do.

The signs are card fields, a saved card, and a price in a form that is posted. A button's words are
only a further sign, and count for nothing on a tab or a plain link.
"""

import re

from localgem.kit.amounts import amounts_in
from localgem.kit.computer.moves import Move
from localgem.kit.language import tr_later
from localgem.skill import Json

from .elements import Element, ask

CAUTION = tr_later("This looks like a payment or an order.")
_PAYING = re.compile(
    r"""
    \b(?: (?:pay|buy|purchase|donate|pre-?order)
        (?= \W*$ | \W*\d
          | \s+(?:now|with|by|for|via|using|and|it|this|these|an?|the|my|your|again)\b )
      | 1-click | checkout\s+with
      | (?:place|submit|confirm|complete|finali[sz]e|finish|make|send|authori[sz]e)
        \s+(?:\w+\s+){0,2}
        (?:order|payment|booking|reservation|checkout|transfer|bid|donation|subscription)
      | (?:order|book|rent|upgrade|subscribe|transfer)\s+(?:now|.{0,30}(?:[$€£¥₹]\s?\d+|\d(?=\s?€)))
      | send\s+money | transfer\s+(?:money|funds) | top\s+up | start\s+(?:\w+\s+){0,2}trial
      | kaufen | bezahlen | zahlen | bestellen | \w+pflichtig | payer | acheter | commander
      | (?:passer|valider|confirmer)\s+(?:\w+\s+)?(?:commande|paiement)
      | pagar | comprar | (?:realizar|confirmar|finalizar|tramitar)\s+(?:\w+\s+)?(?:pedido|compra)
      | paga | acquista | betalen | kopen | zapłać | kupuję | satın\s+al | bayar
      | оплатить | купить | заказать | ادفع )\b
    | 支付 | 付款 | 购买 | 購買 | 提交订单 | 購入 | 支払 | 注文を確定 | 결제 | 구매 | भुगतान | खरीद
    """,
    re.IGNORECASE | re.VERBOSE,
)
# These commit to something, and it takes a price or an account to show that it costs money.
_COMMITTING = re.compile(
    r"\W*(?:pay|buy|purchase|book|subscribe|reserve|order|rent|upgrade|renew|enrol+|bid|tip|pledge"
    r"|transfer|buchen|abonnieren|reservieren|réserver|s'abonner|reservar|suscribir\w*|prenota)\b"
    r"(?! +(?:history|details|status|list|summary|info\w*)\b)",
    re.IGNORECASE,
)
_SAVED_CARD = re.compile(
    r"(?:[•*·xX]{2,}[ -]?|ending(?: in| with)? |endet auf )\d{4}(?!\d)"
    r"|\b(?:saved card|card on file)\b",
    re.IGNORECASE,
)
_CHARGING = re.compile(
    r"\b(?:total|due|charged?|billed)\b|(?:/|\bper |\ba )(?:mo|month|year|yr|night)\b",
    re.IGNORECASE,
)
_CHECKOUT = re.compile(r"check-?out|\bpay(?:ment)?\b|billing|subscribe", re.IGNORECASE)
# Longer than this, it is a headline or a paragraph that happens to hold the word.
_LONGEST_LABEL = 60
_PRESSING = ("click", "mouse_down", "mouse_up", "drag")
_NO_BUTTONS = ("label", "tab", "option")


def mentions_paying(text: str) -> bool:
    return bool(_PAYING.search(text))


def dialog_pays(message: str) -> bool:
    committing = any(map(_COMMITTING.match, message.split())) or _CHARGING.search(message)
    return mentions_paying(message) or bool(committing and _has_price(message))


def presses(move: Move, facts: Json) -> bool:
    """Whether the move works a button or a link, or sends a form by Enter."""
    keys = move.values if move.kind in ("press", "key_down") else []
    if facts["kind"] or facts["editable"]:
        return "Enter" in keys and facts["role"] != "textarea" and facts["kind"] != "editor"
    space = "Space" in keys or (move.kind == "type" and " " in move.text)
    return (move.kind in _PRESSING or "Enter" in keys or space) and facts["role"] not in _NO_BUTTONS


async def would_pay(move: Move, element: Element, *, signed_in: bool) -> bool:
    facts = element.facts
    if not presses(move, facts):
        return False
    button = facts["role"] == "button" or bool(facts["kind"])
    named = [facts["submit"]] if facts["kind"] else [facts["name"], facts["label"]]
    labels = [text for text in named if button or len(text) <= _LONGEST_LABEL]
    says_pay, scope = any(map(mentions_paying, labels)), facts["scope"]
    commits = says_pay or any(map(_COMMITTING.match, labels))
    if facts["href"]:
        return says_pay and (signed_in or _has_price(scope))
    if says_pay or (button and facts["card"]):
        return True
    posts, priced = facts["method"] == "post", _has_price(" ".join([*labels, scope]))
    sends = button and facts["method"] != "get"
    if (sends or commits) and _SAVED_CARD.search(scope):
        return True
    if (posts and signed_in and (priced or commits)) or (commits and priced):
        return True
    # A page's own totals are no bill where there is no form to send.
    if sends and facts["method"] and priced and _CHARGING.search(scope):
        return True
    at_checkout = sends and _CHECKOUT.search(f"{facts['action']} {facts['path']}")
    alone = any(_COMMITTING.fullmatch(label) for label in labels)
    if not (at_checkout or alone or (commits and facts["method"])):
        return False
    page = await ask(element.frame, "text")
    return _has_price(page) or bool(_SAVED_CARD.search(page))


def _has_price(text: str) -> bool:
    return any(amount.unit not in ("", "%") for amount in amounts_in(text[:50_000]))
