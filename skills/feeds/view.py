"""The feeds that are followed, among the console's reminders and watches."""

from localgem.kit.language import tr
from localgem.kit.views import Control, Field, Looking, Page, Row, Section, counted
from localgem.skill import Context

from . import ACTIVE
from .tables import Subscription

PLACE = "feeds"


def page(ctx: Context, looking: Looking) -> Page:
    followed = ctx.db.all(ACTIVE)
    places = {PLACE: counted(tr("Feeds"), len(followed))}
    if not looking.query and looking.place != PLACE:
        return Page(places=places)
    rows = [_row(each) for each in followed if looking.matches(each.title, each.url)]
    if looking.query:
        return Page([Section(tr("Feeds"), rows)], places=places)
    url = Field("url", tr("The address of the feed, or of its site"), required=True)
    controls = [Control(tr("Follow a feed"), "feeds.subscribe", fields=[url], style="primary")]
    controls += [Control(tr("What is new"), "feeds.latest")] * bool(followed)
    empty = tr("No feeds. Follow a site, and its news comes in your brief.")
    return Page([Section("", rows)], controls, places, empty)


def _row(feed: Subscription) -> Row:
    stop = Control(tr("Unfollow"), "feeds.unsubscribe", {"feed": feed.url}, style="danger")
    return Row(f"feed:{feed.id}", feed.title, [feed.url], [stop], warning=feed.trouble)
