// The socket that brings each view, and takes back what is pressed.

import { $, address, connect, h, keyed, marked, tr } from "./dom.js";
import { steadily } from "./steady.js";

// Long enough to read: a word soon stops covering the page, and a reason stays.
const [TOAST_MS, LETTER_MS] = [1500, 100];
const RETRY_MS = 500;
// Enough to outlast the start or the stop of the bot, when the console changes hands.
const MOST_RETRIES = 120;
const handlers = [];
// For each request that is under way, what takes its outcome.
const awaited = new Map();
let socket, fading;
let requests = 0;

// Taps made while the socket was coming back, as it may a moment after a call's own line has.
const early = [];
const EARLY_MS = 10_000;

function open(retries = 0) {
  socket = Object.assign(connect("look"), {
    onopen() {
      retries = 0;
      $("offline").hidden = true;
      send(wanted);
      for (const request of early.splice(0)) send(request);
    },
    onmessage({ data }) {
      const news = JSON.parse(data);
      if ("view" in news) return steadily(() => handlers.forEach((handle) => handle(news)));
      toast(news.toast ?? (!("done" in news) && news.problem));
      awaited.get(news.done)?.(news.problem);
      awaited.delete(news.done);
    },
    onclose() {
      $("offline").hidden = false;
      for (const end of awaited.values()) end(tr("The line dropped. Activity shows whether that was done."));
      awaited.clear();
      if (retries < MOST_RETRIES) setTimeout(open, RETRY_MS, retries + 1);
    },
  });
}

open();
// After a change of network, the old socket would look open and carry nothing.
addEventListener("online", () => {
  const { onclose, readyState } = socket;
  if (readyState !== WebSocket.OPEN) return;
  Object.assign(socket, { onclose: null, onmessage: null }).close();
  onclose();
});

/** If it is `answered`, this gives a promise of what went wrong, if anything did. */
export function send(request, answered = false) {
  if (socket.readyState !== WebSocket.OPEN) {
    const why = tr("The console isn't answering, so that wasn't done.");
    if (request.tap && !answered) {
      early.push(request);
      const giveUp = () => early.includes(request) && early.splice(early.indexOf(request), 1) && toast(why);
      return void setTimeout(giveUp, EARLY_MS);
    }
    return answered ? why : request !== wanted && toast(why);
  }
  // What it says of the last press would be taken for this one's outcome.
  if (answered || request.tap) $("toast").replaceChildren();
  socket.send(JSON.stringify(answered ? { ...request, id: ++requests } : request));
  if (answered) return new Promise((resolve) => awaited.set(requests, resolve));
}

// What the page shows. Searches stay out of the address, and so out of the browser's history.
export const wanted = { view: "", place: "", query: "", pages: 1, tab: crypto.getRandomValues(new Uint32Array(2)).join("") };

export const look = (changes) => send(Object.assign(wanted, changes));

export const onSnapshot = (handle) => handlers.push(handle);

export function toast(words) {
  if (!words) return;
  $("toast").textContent = words;
  clearTimeout(fading);
  fading = setTimeout(() => $("toast").replaceChildren(), TOAST_MS + LETTER_MS * words.length);
}

const link = (href) => ({ href, target: "_blank", rel: "noreferrer", title: href });

function text(runs) {
  const piece = ({ text, styles, url }) =>
    url ? h(["a", ...styles].join("."), link(url), text) : h(["span", ...styles].join("."), text);
  return runs.some(({ text }) => text) && h("p.text", runs.map(piece));
}

/** A message as Telegram would show it, with its buttons, files or question. */
export const message = (data, prefix = "message") =>
  keyed(`${prefix}-${data.id}`, data, ({ id, card, file, attached, typed, buttons, from, exact }) =>
    h(
      card ? "article.panel.card" : "article.panel",
      from && h("p.quiet", tr("Asked in {place}", { place: from })),
      file?.kind === "photo" && h("img", { src: address(`file/${id}`), alt: file.name }),
      file && download(id, file.name),
      attached.map(({ id, name, text }) => h("div", download(id, name), text && h("pre.attached", { tabIndex: 0 }, text))),
      text(data.text),
      exact && h("details", h("summary", tr("Exactly what will run")), h("pre", exact)),
      typed && question(id, typed === "secret" ? "password" : "text"),
      h("div.buttons", buttons.map((one) => button(one, prefix))),
    ),
  );

const download = (id, name) => h("a.file", { href: address(`file/${id}`), download: name }, name);

function button({ label, url, style, tap, undoes }, prefix) {
  if (url) return /^https?:/i.test(url) && h("a.button", link(url), label);
  const onclick = ({ detail }) => detail < 2 && send({ tap });
  return marked(`${prefix}-${tap}`, h(`button.${style}.${undoes ? "undoes" : ""}`, { onclick }, label));
}

function question(to, type) {
  const input = h("input", { type, required: true, autocomplete: "off", ariaLabel: tr("Your answer") });
  const onsubmit = (event) => {
    event.preventDefault();
    send({ answer: input.value, to });
  };
  return h("form", { onsubmit }, input, h("button.primary", tr("Send")));
}
