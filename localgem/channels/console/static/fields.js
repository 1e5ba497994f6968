// The inputs for each kind of field.

import { h, tr } from "./dom.js";
import { send } from "./dashboard.js";

const TYPES = { datetime: "datetime-local", number: "number", date: "date" };
// Small enough for a slow network to go on answering the server's pings.
const PIECE = 256 * 1024;

const single = (element, ...others) => ({ elements: [element, ...others], read: () => element.value });

/** A field's elements, and how to `read` its value from them. */
export function inputs(field) {
  const { kind, value, choices, required } = field;
  if (kind in COMPOUND) return COMPOUND[kind](field);
  const option = ([own, words]) => h("option", { value: own, selected: own === value }, words);
  if (choices.length) return single(h("select", choices.map(option)));
  if (kind === "long" || kind === "lines") return single(h("textarea", { value, required, dir: "auto", rows: value.length > 200 ? 12 : 3 }));
  return single(h("input", { type: TYPES[kind] ?? "text", value, required, autocomplete: "off", ...(kind === "number" && { step: "any" }) }));
}

const COMPOUND = {
  when({ value, required, label }) {
    const [was, at = ""] = value.split("T");
    const day = h("input", { type: "date", value: was, required, ariaLabel: label });
    const time = h("input", { type: "time", value: at, ariaLabel: tr("Time") });
    return { elements: [day, time], read: () => (day.value && time.value ? `${day.value}T${time.value}` : day.value) };
  },

  several({ value, choices }) {
    const boxes = choices.map(([own]) => h("input", { type: "checkbox", value: own, checked: value.split(",").includes(own) }));
    const read = () => boxes.filter((box) => box.checked).map((box) => box.value).join();
    return { elements: boxes.map((box, n) => h("label", box, choices[n][1])), read };
  },

  point({ value }) {
    const input = h("input", { value, autocomplete: "off", placeholder: "51.5074, -0.1278" });
    const found = ({ coords }) => (input.value = `${coords.latitude.toFixed(5)}, ${coords.longitude.toFixed(5)}`);
    const failed = () => (input.placeholder = tr("This device didn't say where it is"));
    const onclick = () => navigator.geolocation.getCurrentPosition(found, failed, { enableHighAccuracy: true, timeout: 15_000 });
    return single(input, h("button", { type: "button", onclick }, tr("Here")));
  },

  file({ label, otherwise }) {
    const picker = h("input", { type: "file", ariaLabel: label });
    const typed = h("input", { placeholder: otherwise, ariaLabel: otherwise, autocomplete: "off", hidden: !otherwise });
    return { elements: [picker, typed], read: () => picker.files[0] ?? typed.value };
  },
};

const encoded = (blob) =>
  new Promise((resolve, onerror) => {
    const onload = ({ target }) => resolve(target.result.split("base64,")[1] ?? "");
    Object.assign(new FileReader(), { onload, onerror }).readAsDataURL(blob);
  });

/** Send the file among a form's values ahead of it, and leave its name there. Gives what went wrong. */
export async function upload(values, progress) {
  const [name, file] = Object.entries(values).find(([, value]) => value instanceof File) ?? [];
  if (!file) return;
  values[name] = { name: file.name, size: file.size };
  for (let start = 0; start === 0 || start < file.size; start += PIECE) {
    if (!progress.isConnected) return tr("The upload was stopped.");
    progress.textContent = (start / (file.size || 1)).toLocaleString(document.documentElement.lang, { style: "percent" });
    const piece = await encoded(file.slice(start, start + PIECE)).catch(() => null);
    const why = piece === null ? tr("That file can't be read.") : await send({ piece, start, of: file.size }, true);
    if (why) return why;
  }
}
