// The socket that brings each view, and takes back what is pressed.

import { $, address, connect, h, keyed } from "./dom.js";

const TOAST_MS = 6000;
const socket = connect("look");
const opened = new Promise((resolve) => (socket.onopen = resolve));
let fading;

socket.onclose = () => ($("offline").hidden = false);

export const send = (request) => opened.then(() => socket.send(JSON.stringify(request)));

export function onSnapshot(handle) {
  socket.addEventListener("message", ({ data }) => {
    const news = JSON.parse(data);
    if (news.toast) toast(news.toast);
    else handle(news);
  });
}

function toast(words) {
  $("toast").textContent = words;
  clearTimeout(fading);
  fading = setTimeout(() => $("toast").replaceChildren(), TOAST_MS);
}

const link = (href) => ({ href, target: "_blank", rel: "noreferrer", title: href });

export function text(runs) {
  const piece = ({ text, styles, url }) =>
    url ? h(["a", ...styles].join("."), link(url), text) : h(["span", ...styles].join("."), text);
  return h("p.text", runs.map(piece));
}

/** A message as Telegram would show it, with its buttons, file or question. */
export const message = (data, prefix = "message") =>
  keyed(`${prefix}-${data.id}`, data, ({ id, card, file, typed, buttons, from, exact }) =>
    h(
      card ? "article.panel.card" : "article.panel",
      from && h("p.quiet", `Asked in ${from}`),
      file?.kind === "photo" && h("img", { src: address(`file/${id}`), alt: file.name }),
      file && h("a", { href: address(`file/${id}`), download: file.name }, file.name),
      text(data.text),
      exact && h("details", h("summary", "The exact call"), h("pre", exact)),
      typed && answerForm(typed),
      h("div.buttons", buttons.map(button)),
    ),
  );

function button({ label, url, style, tap }) {
  if (url) return /^https?:/i.test(url) && h("a.button", link(url), label);
  return h(`button.${style}`, { onclick: () => send({ tap }) }, label);
}

function answerForm(typed) {
  const type = typed === "secret" ? "password" : "text";
  const input = h("input", { type, required: true, autocomplete: "off", ariaLabel: "Your answer" });
  const onsubmit = (event) => {
    event.preventDefault();
    send({ answer: input.value });
  };
  return h("form", { onsubmit }, input, h("button.primary", "Send"));
}
