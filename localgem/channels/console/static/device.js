// What a call needs of the device, and of Telegram when the page is its Mini App.

import { $, address, h, tr } from "./dom.js";

const inTelegram = Boolean(window.TelegramWebviewProxy) || parent !== window;
let inCall = false, awake;

/** https://core.telegram.org/api/web-events */
function tellTelegram(eventType, eventData = "") {
  if (window.TelegramWebviewProxy) TelegramWebviewProxy.postEvent(eventType, JSON.stringify(eventData));
  else if (inTelegram) parent.postMessage(JSON.stringify({ eventType, eventData }), "https://web.telegram.org");
}

/** During a call the screen stays on, and the page asks before it is closed. */
export function setInCall(on) {
  inCall = on;
  window.onbeforeunload = on ? (event) => event.preventDefault() : null;
  tellTelegram("web_app_setup_closing_behavior", { need_confirmation: on });
  keepAwake();
}

function keepAwake() {
  awake?.then((lock) => lock?.release());
  awake = inCall && !document.hidden ? navigator.wakeLock?.request("screen").catch(() => null) : null;
}

/** For a Telegram that gives its pages no microphone or camera. */
export const wayToBrowser = () => inTelegram && h("button", { onclick: openInBrowser }, tr("Open in a browser"));

async function openInBrowser({ target }) {
  const answer = await fetch(address("link")).catch(() => null);
  if (answer?.ok) tellTelegram("web_app_open_link", { url: await answer.text() });
  else target.replaceWith(tr("Send /call in Telegram for a link."));
}

// The browser lets the lock go whenever the page is hidden.
document.addEventListener("visibilitychange", keepAwake);
if (location.protocol === "https:") {
  $("offline").textContent = tr("LocalGem isn't answering, or this session has ended. If that lasts, send /call in Telegram.");
}
tellTelegram("web_app_ready");
tellTelegram("web_app_expand");
// Or scrolling up would put the page away.
tellTelegram("web_app_setup_swipe_behavior", { allow_vertical_swipe: false });
