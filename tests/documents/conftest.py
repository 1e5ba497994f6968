import pytest


class Desk:
    """The documents skill through the gate, on files in the workspace."""

    def __init__(self, bot):
        self.bot, self.folder = bot, bot.workspace

    def put(self, name, content):
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    async def do(self, action, /, **params):
        call, _ = await self.bot.run("documents", action, **params)
        assert call.state == "confirmed", call.result
        return call.result

    async def refusal(self, action, /, **params):
        call, _ = await self.bot.run("documents", action, **params)
        assert call.state == "failed", call.result
        return call.result

    async def attachments(self, path, **params):
        call, _ = await self.bot.run("documents", "read", path=path, **params)
        return [self.bot.app.gate.context().blobs.read(entry) for entry in call.media]


@pytest.fixture
def desk(bot):
    return Desk(bot)
