"""Hacker News, through its search API, which gives a whole list or thread in one request."""

from localgem.kit.formatting import DAY, count, shorten
from localgem.kit.html import as_line
from localgem.kit.language import tr
from localgem.kit.public_api import PublicApi, link
from localgem.skill import Context, Effect, Json, Plan, Problem, Result, Skill, now

skill = Skill(
    "hackernews", "The front page of Hacker News, its stories and their comments.", shared=True
)

API = PublicApi("Hacker News", "LOCALGEM_HACKERNEWS_URL", "https://hn.algolia.com")

THREAD = "https://news.ycombinator.com/item?id={}"
FRONT_PAGE = 30
MOST_COMMENTS = 15
LONGEST_COMMENT = 700


@skill.action(Effect.READ, everyday=False)
async def stories(ctx: Context, query: str = "", days: int = 0, limit: int = 10) -> Result:
    """The front page by points; or the best stories on `query`, or of the last `days`."""
    params: dict[str, str | int] = {"tags": "front_page", "hitsPerPage": FRONT_PAGE}
    if query or days:
        params = {"tags": "story", "query": query, "hitsPerPage": limit}
    if days:
        params["numericFilters"] = f"created_at_i>{max(0, int(now()) - days * DAY)}"
    hits = (await API.get(ctx, "/api/v1/search", params))["hits"]
    if not query:
        hits.sort(key=lambda hit: hit.get("points") or 0, reverse=True)
    found: list[Json] = [
        _story(hit, int(hit["objectID"])) | {"comments": hit.get("num_comments") or 0}
        for hit in hits[:limit]
    ]
    view = "\n".join(
        f"- {link(story['title'], story['url'])} · {count(story['points'], 'point')} · "
        + link(count(story["comments"], "comment"), story["thread"])
        for story in found
    )
    addresses = [story[name] for story in found for name in ("url", "thread")]
    return Result(found, view=view or tr("Hacker News has no such stories."), found=addresses)


@stories.plan
async def _plan_stories(ctx: Context, query: str, days: int, limit: int) -> Plan:
    if days < 0 or not 1 <= limit <= FRONT_PAGE:
        raise Problem(
            tr(
                "Ask for 1 to {front_page} stories, over a positive number of days.",
                front_page=FRONT_PAGE,
            )
        )
    title = (
        tr("Search Hacker News for “{query}”", query=shorten(query))
        if query
        else tr("Read Hacker News")
    )
    return Plan(title, details={tr("words"): query} if query else {})


@skill.action(Effect.READ, everyday=False)
async def comments(ctx: Context, id: int) -> Json:
    """A story and its most discussed comments."""
    refusals = {404: tr("Hacker News has no item {id}.", id=id)}
    item = await API.get(ctx, f"/api/v1/items/{id}", refusals=refusals)
    # A deleted comment keeps its place, and loses its text.
    threads = sorted((c for c in item["children"] if c.get("text")), key=_replies, reverse=True)
    return _story(item, id) | {
        "text": as_line(item.get("text") or ""),
        "comments": [
            {
                "by": comment["author"],
                "text": shorten(as_line(comment["text"]), LONGEST_COMMENT),
                "replies": _replies(comment),
            }
            for comment in threads[:MOST_COMMENTS]
        ],
        "left_out": max(0, len(threads) - MOST_COMMENTS),
    }


@comments.plan
async def _plan_comments(ctx: Context, id: int) -> Plan:
    return Plan(tr("Read the comments on Hacker News item {id}", id=id), details={})


def _story(item: Json, id: int) -> Json:
    return {
        "id": id,
        "title": item.get("title") or "",
        "url": item.get("url") or THREAD.format(id),
        "thread": THREAD.format(id),
        "points": item.get("points") or 0,
        "date": item["created_at"][:10],
    }


def _replies(comment: Json) -> int:
    return sum(1 + _replies(reply) for reply in comment["children"])
