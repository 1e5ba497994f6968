// Keeping buttons still while the page changes around them.

import { $, h, undrawn, tr } from "./dom.js";

// A click that comes sooner than this after a button did was meant for what was there before.
const SETTLING_MS = 500;
// A finger that has just tapped is likely to tap there again.
const FINGER_MS = 3000;
// In pixels: at a button's edge, and on the way to it.
const [EDGE, NEAR] = [2, 24];
// Cards, and receipts with their Undo.
const DECISIONS = ".card, #feed .panel, #told .panel:has(.buttons > :only-child)";

let pointer = null;
// The id of the row at the pointer.
let held = null;
let isFeedHeld = false;

for (const type of ["pointermove", "pointerdown"]) {
  const note = ({ clientX: x, clientY: y, pointerType, timeStamp }) =>
    (pointer = { x, y, until: pointerType === "mouse" ? Infinity : timeStamp + FINGER_MS });
  addEventListener(type, note, true);
}
document.documentElement.onpointerleave = ({ pointerType }) => pointerType === "mouse" && (pointer = null);
document.querySelector("main").onpointerleave = ({ pointerType }) => pointerType === "mouse" && relax();

const controls = (within = document) => [...within.querySelectorAll("[data-key]")];
const top = (element) => element?.getBoundingClientRect().top;

function isAtPointer(element, margin) {
  const { left, right, top, bottom, width } = element.getBoundingClientRect();
  const { x, y } = pointer ?? {};
  return width > 0 && x > left - margin && x < right + margin && y > top - margin && y < bottom + margin;
}

/** Make a change. The button at the pointer keeps its place, and one that is new or has moved waits. */
export function steadily(change) {
  const before = new Map(controls().map((one) => [one.dataset.key, [one, one.getBoundingClientRect()]]));
  const wasEmpty = !$("view").children.length;
  const near = pointer?.until > performance.now() ? controls(document.querySelector("main")) : [];
  const aimed = near.find((one) => isAtPointer(one, 0)) ?? near.find((one) => isAtPointer(one, NEAR));
  const [id, rowTop] = [aimed?.closest("[id]").id, top(aimed?.closest("[id]"))];
  const barTop = top(aimed?.parentElement);
  held = aimed?.closest("#view > *")?.id;
  const pointedAt = controls().find((one) => isAtPointer(one, EDGE))?.dataset.key;
  change();
  const bar = aimed && $(id)?.querySelector(":scope > .buttons:not(:empty)");
  if (aimed && $("view").contains($(id))) scrollWith(bar ? top(bar) - barTop : top($(id)) - rowTop);
  else holdFeed(bar && top(bar) - barTop);
  for (const message of [...document.querySelectorAll(DECISIONS)].reverse()) dodge(message, pointedAt);
  for (const control of controls()) {
    const [old, was] = before.get(control.dataset.key) ?? [];
    const { x, y } = control.getBoundingClientRect();
    const moved = !was || Math.hypot(x - was.x, y - was.y) > 2 || (old !== control && old.matches(".settling"));
    if (moved && !(wasEmpty && control.matches("#view :not(.card *)"))) settle(control);
  }
}

const timers = new WeakMap();

function settle(control) {
  control.classList.add("settling");
  clearTimeout(timers.get(control));
  timers.set(control, setTimeout(() => control.classList.remove("settling"), SETTLING_MS));
}

/** Cancel a shift of the view. Where the page is too short to scroll, it gains blank space. */
function scrollWith(shift) {
  if (Math.abs(shift) < 1) return;
  const wanted = scrollY - (parseFloat($("view").style.paddingTop) || 0) + shift;
  $("view").style.paddingTop = `${Math.max(0, -wanted)}px`;
  document.body.style.minHeight = `${Math.max(0, wanted) + innerHeight}px`;
  scrollTo(0, Math.max(0, wanted));
}

/** A call's feed stops following the newest line for as long as the pointer is at one of its cards. */
function holdFeed(shift) {
  const isAimedAt = typeof shift === "number";
  if (isAimedAt) $("scroller").scrollTop += shift;
  else if (isFeedHeld) $("scroller").scrollTop = 0;
  isFeedHeld = isAimedAt && (isFeedHeld || Math.abs(shift) >= 1);
}

/** Their buttons never arrive where the pointer, or the last tap, is. */
function dodge(message, pointedAt) {
  const bar = message.querySelector(".buttons");
  const isInTheWay = () => controls(message).some((one) => one.dataset.key !== pointedAt && isAtPointer(one, EDGE));
  for (const room of ["3.5rem", "7rem", "10.5rem"]) {
    for (const margin of [`0 0 ${room}`, `${room} 0 0`]) if (isInTheWay()) bar.style.margin = margin;
  }
}

/** These children, and a gap for each that has gone while it may be about to be pressed. */
export function withGaps(children) {
  const kept = children.flat(Infinity).filter(Boolean);
  let place = 0;
  for (const old of $("view").children) {
    if (kept.includes(old)) place = kept.indexOf(old) + 1;
    else if (old.matches(".card, .gap") || (old.matches(".row") && (old.id === held || old.matches(":focus-within")))) {
      kept.splice(place++, 0, asGap(old));
    }
  }
  return kept;
}

function asGap(element) {
  if (element.matches(".gap")) return element;
  const [isCard, focused] = [element.matches(".card"), element.contains(document.activeElement)];
  element.style.height = `${element.getBoundingClientRect().height}px`;
  element.className = isCard ? "panel gap" : "row gap";
  element.replaceChildren(h("p.quiet", isCard ? tr("No longer waiting") : tr("No longer here")));
  undrawn(element);
  if (focused) element.focus({ preventScroll: true });
  return element;
}

/** Close the gaps, once nothing in the view can be under the pointer. */
export function relax() {
  for (const gap of $("view").querySelectorAll(".gap")) gap.remove();
  $("view").style.paddingTop = document.body.style.minHeight = "";
}
