from tests.standins.telegram import OWNER


def texts_to(world, user):
    return [message.text for message in world.tg.sent if message.chat_id == user]


def app_of(world, user):
    return world.app if user == OWNER else world.app_of(user)


def home_of(world, who):
    return world.home / "household" / str(who)


async def does(world, user, skill, action, /, **params):
    """Run an action on that person's own word, and return its row in their log."""
    gate = app_of(world, user).gate
    return (await gate.call_as_owner(f"telegram:{user}", skill, action, params))[0]


def holding(folder, words):
    """The files in which the words stand."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return [path for path in files if words.encode() in path.read_bytes()]
