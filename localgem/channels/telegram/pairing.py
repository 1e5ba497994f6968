"""Who the owner is: the configured id, or whoever first opens the one-time link."""

import secrets

from telegram import Update

from localgem.services import Services


def start_link(bot_name: str) -> str:
    """Whoever opens it sends the bot /start, with the code that follows."""
    return f"https://t.me/{bot_name}?start="


class Pairing:
    def __init__(self, services: Services) -> None:
        self._preferences = services.preferences
        self.owner: int | None = services.settings.owner_id or self._preferences.get("owner")
        # In memory only, so that each start makes the last link useless.
        self._code = secrets.token_urlsafe(16)

    def invite(self, bot_name: str) -> None:
        import segno

        link = start_link(bot_name) + self._code
        print("\nOpen this link, or scan the code with your phone, and press Start.")
        print(f"Whoever does so first becomes my owner, so keep it to yourself.\n\n{link}\n")
        segno.make(link, error="L").terminal(compact=True, border=2)
        print(flush=True)

    def admits(self, update: Update) -> bool:
        """Only the owner, and only in private: in a group, others could read and be quoted."""
        user, chat = update.effective_user, update.effective_chat
        if user is None or (chat is not None and chat.id != user.id):
            return False
        text = (update.message and update.message.text) or ""
        offered = text.removeprefix("/start ").encode(errors="replace")
        if self.owner is None and secrets.compare_digest(offered, self._code.encode()):
            self._preferences.set("owner", user.id)
            self.owner = user.id
            print("Paired. Talk to me in Telegram; Ctrl+C stops me.", flush=True)
        return user.id == self.owner
