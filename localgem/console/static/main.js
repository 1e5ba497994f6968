// Showing the view that the address names.

import { $, fill } from "./dom.js";
import "./live.js";
import { onSnapshot, send } from "./look.js";
import { VIEWS } from "./views.js";

let wanted;

function open() {
  const [name, search] = location.hash.slice(1).split("?");
  const options = new URLSearchParams(search);
  const view = Object.hasOwn(VIEWS, name) ? name : "activity";
  const { heading, search: hint } = VIEWS[view];
  if (view !== wanted?.view) $("view").replaceChildren();
  wanted = { view, query: (options.get("query") ?? "").trim(), before: Number(options.get("before")) || null };
  document.title = `${heading} · LocalGem`;
  $("heading").textContent = heading;
  $("call").hidden = view !== "live";
  $("search").hidden = !hint;
  Object.assign($("query"), { value: wanted.query, placeholder: hint, ariaLabel: hint });
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${view}` ? "page" : null;
  }
  scrollTo(0, 0);
  send(wanted);
}

onSnapshot((snapshot) => {
  $("spent").textContent = snapshot.spent;
  Object.assign($("waiting"), { textContent: snapshot.waiting, hidden: !snapshot.waiting });
  if (Object.keys(wanted).every((key) => snapshot[key] === wanted[key])) {
    fill($("view"), VIEWS[wanted.view].draw(snapshot));
  }
});

$("search").onsubmit = (event) => {
  event.preventDefault();
  const hash = `#${wanted.view}?${new URLSearchParams({ query: $("query").value })}`;
  if (hash === location.hash) open();
  else location.hash = hash;
};

addEventListener("hashchange", open);
open();
