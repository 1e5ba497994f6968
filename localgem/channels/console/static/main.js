// Showing the view that the address names.

import { $, fill } from "./dom.js";
import "./live.js";
import { look, message, onSnapshot, send, wanted } from "./dashboard.js";
import { leave } from "./forms.js";
import { relax, withGaps } from "./steady.js";
import { draw } from "./views.js";

const TYPING_MS = 300;
let typing, isCommand;
// What the rows on the page are an answer to.
let drawn;

function open() {
  if (!leave()) return history.pushState({ place: wanted.place }, "", `#${wanted.view}`);
  const links = [...document.querySelectorAll("nav a")];
  const chosen = links.find((link) => link.hash === location.hash) ?? links[0];
  const [view, { heading, search: hint = "" }] = [chosen.hash.slice(1), chosen.dataset];
  clearTimeout(typing);
  $("view").replaceChildren();
  document.title = `${heading} · LocalGem`;
  $("heading").textContent = heading;
  $("call").hidden = view !== "live";
  $("search").hidden = !hint;
  Object.assign($("query"), { value: "", placeholder: hint, ariaLabel: hint });
  for (const link of links) link.ariaCurrent = link === chosen ? "page" : null;
  look({ view, place: history.state?.place ?? "", query: "", pages: 1 });
  scrollTo(0, 0);
}

onSnapshot((snapshot) => {
  // The page's own words came with its files. A call or a form is not cut short for them.
  if (snapshot.language !== document.documentElement.lang && !onbeforeunload && !$("sheet").open) return location.reload();
  $("spent").textContent = snapshot.spent;
  $("stopped").hidden = !snapshot.stopped;
  Object.assign($("waiting"), { textContent: snapshot.waiting, hidden: !snapshot.waiting });
  showTray(snapshot.tray.filter(({ card }) => !card || wanted.view !== "approvals"));
  if (["view", "place", "query", "pages"].every((key) => snapshot[key] === wanted[key])) {
    const shown = JSON.stringify([wanted.view, wanted.place, wanted.query]);
    if (shown !== drawn) {
      $("view").replaceChildren();
      relax();
    }
    [drawn, isCommand] = [shown, snapshot.command];
    $("view").ariaBusy = null;
    fill($("view"), withGaps(draw(snapshot)));
  }
});

/** What came of this tab's last press: a receipt with its Undo, a card, a question or a file. */
function showTray(messages) {
  const fresh = messages.filter(({ id }) => !$(`tray-${id}`));
  fill($("told"), messages.map((data) => message(data, "tray")));
  $("tray").hidden = !messages.length;
  // A card can wait in Approvals, but a question is nowhere else.
  $("dismiss").hidden = messages.some(({ asks, card }) => asks && !card);
  for (const { id, asks, file } of fresh) {
    const element = $(`tray-${id}`);
    if (file && file.kind !== "photo") element.querySelector("a").click();
    if (!asks) continue;
    $("sheet").close();
    (element.querySelector("input") ?? element).focus();
  }
}

function search(event) {
  event?.preventDefault();
  clearTimeout(typing);
  $("view").ariaBusy = "true";
  look({ query: $("query").value, pages: 1 });
}

$("search").onsubmit = search;
$("query").oninput = () => {
  clearTimeout(typing);
  // A command is run only on Enter: half a word may mean something else to it.
  if (!isCommand) typing = setTimeout(search, TYPING_MS);
};
$("dismiss").onclick = () => send({ dismiss: true });

addEventListener("keydown", (event) => {
  if (event.target.matches("input, textarea, select") || $("sheet").open || event.repeat) return;
  if (event.key === "/" && !$("search").hidden) $("query").focus();
  else if (event.key === "Escape" && !$("tray").hidden) $("dismiss").click();
  else if (event.key === "z" && (event.ctrlKey || event.metaKey)) {
    [...$("told").querySelectorAll(".undoes")].at(-1)?.click();
  } else return;
  event.preventDefault();
});

// A link to the view that is open leads to its start, from any place in it.
document.querySelector("nav").onclick = ({ target }) => {
  if (target.closest("a")?.ariaCurrent && wanted.place) history.pushState({ place: "" }, "");
};
// This follows a link to a view, too.
addEventListener("popstate", open);
open();
