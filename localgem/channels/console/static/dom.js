// Building the page. Strings only ever become text nodes, so no text can turn into markup.

export const $ = (id) => document.getElementById(id);
export const address = (name) => new URL(name, import.meta.url);

/** Fill in a text's `{places}`. The server has translated it, so it must be one plain string. */
export const tr = (text, values = {}) => text.replace(/\{(\w+)\}/g, (_, name) => values[name]);

export function connect(name) {
  const url = address(name);
  url.protocol = url.protocol.replace("http", "ws");
  return Object.assign(new WebSocket(url), { binaryType: "arraybuffer" });
}

/** `h("p.quiet", {title: "…"}, child…)`. The properties are optional, and false children dropped. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  if (children[0]?.constructor === Object) Object.assign(element, children.shift());
  element.append(...children.flat(2).filter(Boolean));
  return element;
}

export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** Give a control the key by which it is known again after a redraw. */
export function marked(key, element) {
  element.dataset.key = key;
  return element;
}

const drawnFrom = new WeakMap();

export const undrawn = (element) => drawnFrom.delete(element);

/** The element with this id, redrawn only if its data has changed, so that focus and typing last. */
export function keyed(id, data, draw) {
  const [old, source] = [$(id), JSON.stringify(data)];
  if (old && drawnFrom.get(old) === source) return old;
  const element = Object.assign(draw(data), { id, tabIndex: -1 });
  drawnFrom.set(element, source);
  if (old) {
    const focused = old.contains(document.activeElement) && document.activeElement;
    const folds = element.querySelectorAll("details");
    old.querySelectorAll("details").forEach(({ open }, n) => folds[n] && (folds[n].open = open));
    old.replaceWith(element);
    // Never onto another button, which a second press of Enter would take for a decision.
    const same = focused && element.querySelector(`[data-key="${focused.dataset.key}"]`);
    if (focused) (same ?? element).focus({ preventScroll: true });
  }
  return element;
}

/** Make these the children, leaving in place those that already are. */
export function fill(parent, children) {
  children = children.flat().filter(Boolean);
  for (const child of [...parent.children]) if (!children.includes(child)) child.remove();
  children.forEach((child, index) => {
    if (parent.children[index] !== child) parent.insertBefore(child, parent.children[index] ?? null);
  });
}
