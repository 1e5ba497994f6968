"""Skills that OpenClaw and Hermes bundle do their jobs unchanged. scripts/test fetches them."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from tests.extending.apis import CODED, KEY, PICTURE, TOKEN
from tests.extending.kit import asking, attending, write
from tests.standins.gemini import call

FETCHED = Path(sys.prefix, "agent-skills")
LATEST, EARLIER = FETCHED / "openclaw@2026.9.6", FETCHED / "openclaw@2026.2.1"
HERMES = FETCHED / "hermes-agent@0.15.2"

pytestmark = pytest.mark.skipif(not LATEST.exists(), reason="scripts/test fetches these skills")


@pytest.fixture
def bot(apis, bot):
    if sys.platform != "linux":
        pytest.skip("only on Linux")
    return bot


async def install(bot, folder, *keys, state="ready"):
    """Gives a way to use it from the chat, with its instructions in view as outside text."""
    shutil.copytree(folder, bot.workspace / "source")
    row, _ = await attending(bot, bot.run("skills", "install", source="source"), "Approve", *keys)
    assert row.state == "confirmed", row.result
    name = bot.sql("SELECT name FROM skill_versions")[0][0]
    assert any(text.startswith(f"✅ The skill {name} is {state}") for text in bot.tg.texts)

    async def use(message, example, *answers, blanks=None):
        """The command is cut from SKILL.md, with … for its middle. Only blanks are filled in."""
        pattern = ".*?".join(map(re.escape, example.split("…")))
        command = re.search(pattern, (folder / "SKILL.md").read_text(), re.DOTALL)[0]
        for blank, value in (blanks or {}).items():
            command = command.replace(blank, value)
        calls = call(name, "describe"), call(name, "shell", command=command)
        return await asking(bot, message, *calls, answers=answers)

    return use


def add_program(bot, name):
    """An npm package's, in the place where code.install puts programs."""
    script = f'#!/bin/sh\nexec node "${{0%/*}}"/../node_modules/{name}/bin/* "$@"\n'
    folder = write(bot.home / "sandbox/packages/1", {f"bin/{name}": script})
    (folder / "bin" / name).chmod(0o755)
    shutil.copytree(FETCHED / name / "node_modules", folder / "node_modules")


async def test_trello(apis, bot):
    use = await install(bot, LATEST / "trello", KEY, TOKEN)
    assert "TRELLO_TOKEN (only for api.trello.com)" in bot.cards[0].text
    ids = {"{boardId}": "5f1b0a", "{listId}": "77c3d9", "Card Title": "Buy milk"}
    assert "Home" in await use("My boards?", "curl -s \"https://api.trello.com/1/members…id}'")
    lists = "curl -s \"https://api.trello.com/1/boards/{boardId}/lists…id}'"
    assert "77c3d9" in await use("Its lists?", lists, blanks=ids)
    add = 'curl -s -X POST …Card description"'
    assert "9e44aa" in await use("Add a card", add, "Approve", blanks=ids)
    assert "Send to “cards” at api.trello.com" in bot.cards[-1].text
    assert "name: Buy milk" in bot.cards[-1].text
    assert apis.got[-1].body == b"idList=77c3d9&name=Buy milk&desc=Card description"


async def test_notion(apis, bot):
    use = await install(bot, HERMES / "skills/productivity/notion", KEY)
    post = 'curl -s -X POST "https://api.notion.com/v1/'
    found = await use("Find my roadmap", f"{post}search…}}'", blanks={"page title": "roadmap"})
    assert "roadmap-1" in found
    add = f"{post}pages…\n  }}'"
    assert "page-2" in await use("Add my notes", add, "Approve", blanks={"xxx": "roadmap-1"})
    assert json.loads(apis.got[-1].body)["parent"] == {"page_id": "roadmap-1"}


async def test_openai_whisper_api(apis, bot):
    use = await install(bot, LATEST / "openai-whisper-api", KEY)
    write(bot.workspace, {"inbox/my note.m4a": bytes(range(256)) * 8000})
    example, note = "{baseDir}/scripts/transcribe.sh ….m4a", "'inbox/my note.m4a'"
    await use("Transcribe it", example, "Approve", blanks={"/path/to/audio.m4a": note})
    assert "file: the file my note.m4a (2" in bot.cards[-1].text
    assert bytes(range(256)) * 8000 in apis.got[-1].body
    assert (bot.workspace / "inbox/my note.txt").read_text() == "Buy milk."


async def test_meme_maker(bot):
    use = await install(bot, LATEST / "meme-maker")
    render = "{baseDir}/scripts/meme.mjs render drake"
    await use("A drake meme", f"{render} --text …meme.svg", blanks={"/tmp/": ""})
    assert CODED in (bot.workspace / "meme.svg").read_text()
    hosted, user = f'{render} --service imgflip …"after"', {"imgflip": "imgflip --username ada"}
    assert "/made.jpg" in await use("Host it", hosted, KEY, "Approve", blanks=user)


async def test_github(apis, bot):
    use = await install(bot, LATEST / "github", KEY)
    repo = {"owner/repo": "ada/tap", "/tmp/": ""}
    listing = "gh pr list …author,url"
    assert "Mend the leak" in await use("Show the pull requests of ada/tap", listing, blanks=repo)
    assert "It leaks" in await use("The issues of ada/tap?", "gh issue list …,url", blanks=repo)
    close = 'gh issue close 42 …"Fixed in ..."'
    assert "Closed" in await use("Close 42 of ada/tap", close, "Approve", "Approve", blanks=repo)
    assert "Fixed in ..." in bot.cards[-2].text and b"closeIssue" in apis.got[-1].body


async def test_openai_image_gen(bot):
    use = await install(bot, EARLIER / "openai-image-gen", KEY)
    example = "python3 {baseDir}/scripts/gen.py --prompt …--count 4"
    await use("Four lobsters", example, "Allow for this task")
    assert [path.read_bytes() for path in bot.workspace.rglob("tmp/*/*.png")] == [PICTURE] * 4


async def test_nano_banana_pro(bot):
    use = await install(bot, EARLIER / "nano-banana-pro", KEY)
    await use("A banana", "uv run …1K", "Approve", blanks={"your image description": "a banana"})
    assert (bot.workspace / "output.png").read_bytes().startswith(b"\x89PNG")


async def test_airtable(apis, bot):
    use = await install(bot, HERMES / "skills/productivity/airtable", KEY)
    ids, base = {"$BASE_ID": "app1", "$TABLE": "Tasks"}, '"https://api.airtable.com/v0/'
    assert "app1" in await use("My bases?", f"curl -s {base}meta/bases…json.tool")
    records = f"curl -s {base}$BASE_ID/$TABLE?maxRecords=10…json.tool"
    assert "Paint the door" in await use("What is in Tasks?", records, blanks=ids)
    add = f"curl -s -X POST {base}…json.tool"
    assert "rec2" in await use("Add a task", add, "Approve", blanks=ids)
    assert json.loads(apis.got[-1].body)["fields"]["Name"] == "New task"


async def test_linear(apis, bot):
    use = await install(bot, HERMES / "skills/productivity/linear", KEY)
    post = 'curl -s -X POST https://api.linear.app/graphql \\\n  -H "Authorization: $LINEAR_API_KEY'
    post += '" \\\n  -H "Content-Type: application/json" \\\n  -d \'{'
    assert "ENG-1" in await use("My issues?", f'{post}"query": "{{ issues(first: 20)…json.tool')
    add = f'{post}\n    "query": "mutation($input: IssueCreateInput!)…json.tool'
    assert "ENG-2" in await use("File it", add, "Approve", blanks={"TEAM_UUID": "team-1"})
    assert "Fix login bug" in bot.cards[-1].text and b"team-1" in apis.got[-1].body


async def test_fitness_nutrition(bot):
    use = await install(bot, HERMES / "optional-skills/health/fitness-nutrition", KEY)
    assert "Keys: USDA_API_KEY (only for api.nal.usda.gov)\n" in bot.cards[0].text
    assert "389 kcal" in await use("Calories in oats?", 'FOOD="$1"…\n"\n', blanks={"$1": "oats"})
    moves = await use("Show a squat", 'QUERY="$1"…\n"\n', blanks={"$1": "squat"})
    assert "Front Squats" in moves


async def test_weather_needs_no_key(bot):
    use = await install(bot, LATEST / "weather")
    assert "Hosts: wttr.in\n" in bot.cards[0].text
    example = 'curl --fail --silent --show-error --max-time 20 "https://wttr.in/London?format=3"'
    assert "+11°C" in await use("Ask my wttr skill about London", example)


async def test_openclaws_notion_falls_back_on_curl(bot):
    use = await install(bot, LATEST / "notion", KEY)
    assert "Ada" in await use("Who am I in Notion?", 'curl -sS …application/json"')


async def test_gh_issues_finds_issues(bot):
    use = await install(bot, LATEST / "gh-issues", KEY)
    blanks = {"$SOURCE_REPO": "ada/tap"}
    found = await use("Pick an issue of ada/tap, as a dry run", "gh issue list …\n", blanks=blanks)
    assert "It leaks" in found


async def test_a_host_that_only_a_program_knows_is_named_and_reached_once_approved(apis, bot):
    add_program(bot, "clawhub")
    use = await install(bot, EARLIER / "clawhub", state="added, with no network")
    search = "Any skill for backups?", 'clawhub search "postgres backups"'
    assert "clawhub.ai is not among" in await use(*search) and not apis.reached
    allow = call("skills", "approve", name="clawhub", hosts=["clawhub.ai"])
    await asking(bot, "Let it reach that", allow, answers=["Approve"])
    assert "pg-backup" in await use(*search)
