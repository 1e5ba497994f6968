// A row's controls, and the forms that they open.

import { $, h, marked, tr } from "./dom.js";
import { send, toast } from "./dashboard.js";
import { inputs, upload } from "./fields.js";

const MOST_IN_A_ROW = 4;
// In pixels, as style.css has them: a row's margins, a button's padding, and its least width.
const [MARGINS, PADDING, NARROWEST, TARGET] = [42, 12, 65.6, 44];
const ruler = Object.assign(h("canvas").getContext("2d"), { font: "14px system-ui, sans-serif" });
const widthOf = (label, least = NARROWEST) => Math.max(ruler.measureText(label).width + PADDING, least);
const sheet = $("sheet");
// The fields of the form that is open.
let draft = [];

/** `about` names the row. Past four buttons, or a phone's one line, the rest are behind More. */
export function buttons(controls, about, most = MOST_IN_A_ROW) {
  const [choices, plain] = [controls.filter(isChoice), controls.filter((control) => !isChoice(control))];
  const shown = plain.length > most ? plain.slice(0, choices.length ? 1 : most) : [...plain];
  const width = () => shown.reduce((sum, { label }) => sum + widthOf(label), shown.length < plain.length ? widthOf(tr("More"), TARGET) : 0);
  while (about && shown.length > 1 && width() > document.body.clientWidth - MARGINS) shown.pop();
  const rest = plain.slice(shown.length);
  const onclick = () => show(about, h("div.menu", rest.map((control) => button(control, about))), h("div.buttons", closer()));
  return h(
    "div.buttons",
    shown.map((control) => button(control, about)),
    rest.length > 0 && marked(`more-${rest[0].key}`, h("button.rest", { onclick, ariaLabel: `${tr("More")}: ${about}` }, tr("More"))),
    choices.map((control) => choice(control, about)),
  );
}

const isChoice = ({ fields }) => fields.length === 1 && fields[0].kind === "text" && fields[0].choices.length > 0 && !fields[0].required;

function button(control, about) {
  let busy = false;
  const onclick = async ({ detail }) => {
    if (control.fields.length) return ask(control, about);
    // The second half of a double click would meet whatever the first half has made of it.
    if (busy || detail > 1) return;
    sheet.close();
    busy = true;
    toast(await send({ ...control.request, values: {} }, true));
    busy = false;
  };
  const ariaLabel = about ? `${control.label}: ${about}` : null;
  return marked(control.key, h(`button.${control.style}`, { onclick, ariaLabel }, control.label));
}

function choice({ key, request, label, fields: [field] }, about) {
  const [element] = inputs(field).elements;
  element.ariaLabel = tr("{setting} for {name}", { setting: label, name: about });
  element.onchange = async () => {
    const problem = await send({ ...request, values: { [field.name]: element.value } }, true);
    if (problem) element.value = field.value;
    toast(problem);
  };
  return marked(key, element);
}

function ask({ request, label, fields, onlyChanges, edits, submit }, about) {
  const parts = fields.map((field) => ({ ...field, ...inputs(field) }));
  for (const part of parts) part.was = part.read();
  const [problem, save] = [h("p.warning", { role: "alert" }), h("button.primary", submit)];
  const refuse = (why) => {
    problem.replaceChildren(why);
    problem.scrollIntoView({ block: "nearest" });
  };
  const onsubmit = async (event) => {
    event.preventDefault();
    const changed = parts.filter(({ read, was }) => read() !== was);
    if (edits && !changed.length) return sheet.close();
    const given = onlyChanges ? changed : parts;
    const missing = given.find(({ kind, read }) => kind === "file" && !read());
    if (missing) return refuse(tr("Choose a file first."));
    const emptied = onlyChanges && given.find(({ read, blank }) => !blank && !read().trim());
    if (emptied) return refuse(`${tr("“{label}” can be changed here, but not emptied.", emptied)} ${emptied.if_emptied}`);
    save.disabled = true;
    const values = Object.fromEntries(given.map(({ name, read }) => [name, read()]));
    const why = (await upload(values, save)) || (await send({ ...request, values }, true));
    Object.assign(save, { disabled: false, textContent: submit });
    if (!sheet.open || !form.isConnected) toast(why);
    else if (why) refuse(why);
    else sheet.close();
  };
  const rare = parts.filter((part) => part.rare);
  const more = rare.length > 0 && h("details", h("summary", tr("More options")), h("div.fields", rare.map(labelled)));
  const usual = parts.filter((part) => !part.rare).map(labelled);
  // The reason goes on top: the sheet rests on the foot of the window, so nothing below it moves.
  const form = h("form", { onsubmit }, problem, usual, more, h("div.buttons", closer(), save));
  show(about ? `${label}: ${about}` : label, form);
  draft = parts;
}

const labelled = ({ kind, label, elements }) =>
  kind === "several"
    ? h("fieldset", h("legend.quiet", label), elements)
    : h("label", h("span.quiet", label), h(`span.inputs.for-${kind}`, elements));

const hasDraft = () => sheet.open && draft.some(({ read, was }) => read() !== was);

/** Close the sheet, unless the owner would rather keep what they typed. Says whether it closed. */
export function leave(event) {
  event?.preventDefault();
  if (hasDraft() && !confirm(tr("Discard what you typed?"))) return false;
  sheet.close();
  return true;
}

const closer = () => h("button", { type: "button", onclick: leave }, tr("Close"));

function show(heading, ...content) {
  draft = [];
  sheet.replaceChildren(h("h2", { id: "sheet-heading" }, h("bdi", heading)), ...content);
  if (!sheet.open) sheet.showModal();
  sheet.querySelector("input, textarea, select, button").focus();
}

// What was typed may be private.
sheet.onclose = () => {
  if (sheet.open) return;
  sheet.replaceChildren();
  draft = [];
};
sheet.oncancel = (event) => event.cancelable && leave(event);
// A browser lets a page refuse only the first of two cancels in a row, so the key is taken earlier.
addEventListener("keydown", (event) => {
  if (event.key !== "Escape" || event.isComposing || !hasDraft()) return;
  event.stopImmediatePropagation();
  leave(event);
});
addEventListener("beforeunload", (event) => hasDraft() && event.preventDefault());
