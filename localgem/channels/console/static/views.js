// Turning a snapshot into elements.

import { h, keyed, svg, tr } from "./dom.js";
import { look, message, wanted } from "./dashboard.js";
import { buttons } from "./forms.js";

const LONGEST_NAME = 80;

/** A place stays out of the address, as a search does, and Back still leads out of it. */
function placeLink(selector, place, label) {
  const onclick = (event) => {
    event.preventDefault();
    history.pushState({ place }, "");
    dispatchEvent(new PopStateEvent("popstate"));
  };
  const isHere = place === wanted.place && !wanted.query;
  return h(selector, { href: `#${wanted.view}`, onclick, ariaCurrent: isHere ? "true" : null }, h("bdi", label));
}

function row({ title, details, controls, tag, warning, text, opens, rows, folded }, selector = "article.row") {
  const fold = ([heading, lines]) => h("details", h("summary", heading), lines.map((line) => h("p.text", { dir: "auto" }, line)));
  const name = title.length > LONGEST_NAME ? `${title.slice(0, LONGEST_NAME)}…` : title;
  return h(
    selector,
    h(
      opens ? "div.about.leads" : "div.about",
      h("p.title", opens ? placeLink("a", opens, title) : h("bdi", title), tag && h("span.tag", tag)),
      details && h("p.quiet", h("bdi", details)),
      warning && h("p.warning", warning),
    ),
    text && h("p.text", { dir: "auto" }, text),
    buttons(controls, name),
    rows.map((inner) => Object.assign(row(inner, "div.row"), { id: `row-${inner.key}` })),
    folded.map(fold),
  );
}

function section({ heading, rows, more }) {
  const onclick = () => look({ pages: wanted.pages + 1 });
  return [
    heading && keyed(`heading-${heading}`, heading, () => h("h2", heading)),
    rows.map((data) => keyed(`row-${data.key}`, data, row)),
    more && keyed(`more-${heading}`, heading, () => h("button.more", { onclick }, tr("Show more"))),
  ];
}

function chart({ days, cap, capText }) {
  const [top, floor] = [2, 88];
  const dearest = days.reduce((most, day) => (day.dollars > most.dollars ? day : most));
  // A cap far above the spending would flatten every bar.
  const showsCap = cap <= dearest.dollars * 4;
  const scale = Math.max(dearest.dollars, showsCap ? cap : 0) || 1;
  const level = (dollars) => floor - ((floor - top) * dollars) / scale;
  const rule = (y, style = "") => svg("line", { class: style, x1: 0, x2: "100%", y1: `${y}%`, y2: `${y}%` });
  const label = (x, y, anchor, words) => svg("text", { x, y: `${y}%`, "text-anchor": anchor }, words);
  const slot = 100 / days.length;
  const bar = ({ day, dollars, cost }, n) =>
    svg(
      "rect",
      { x: `${(n + 0.15) * slot}%`, width: `${0.7 * slot}%`, y: `${level(dollars)}%`, height: `${floor - level(dollars)}%`, rx: 2 },
      svg("title", {}, `${day}: ${cost}`),
    );
  const row = ({ day, cost }) => h("tr", h("td", day), h("td", cost));
  return h(
    "article.panel",
    h("h2", tr("The last 30 days")),
    h(
      "p.quiet",
      dearest.dollars ? tr("The dearest was {day}, at {cost}.", dearest) : tr("Nothing was spent."),
      " ",
      showsCap ? tr("The dashed line is the daily cap of {cap}.", { cap: capText }) : tr("The daily cap is {cap}.", { cap: capText }),
    ),
    dearest.dollars > 0 && svg(
      "svg",
      { class: "chart", role: "img", "aria-label": tr("Dollars spent each day") },
      ...days.map(bar),
      rule(floor),
      showsCap ? rule(level(cap), "cap") : rule(top),
      label(0, 98, "start", days[0].day),
      label("100%", 98, "end", tr("Today")),
    ),
    dearest.dollars > 0 && h("details", h("summary", tr("As a table")), h("table", days.toReversed().map(row))),
  );
}

export function draw({ page, cards, messages, chart: days, place, query }) {
  const { places, controls, sections } = page;
  const empty = cards ? !cards.length && tr("Nothing is waiting for you.") : !sections.length && !messages.length && page.empty;
  return [
    places.length > 0 &&
      keyed("places", [places, place, query], () => h("div.places", places.map((each) => placeLink("a", ...each)))),
    controls.length > 0 && keyed("controls", controls, () => h("div", buttons(controls, "", Infinity))),
    sections.map(section),
    days && keyed("chart", days, chart),
    [...(cards ?? []), ...messages].map((data) => message(data)),
    empty && keyed("empty", empty, () => h("p.empty", empty)),
  ];
}
