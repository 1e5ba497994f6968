// The Live view: its controls, its indicators, and both sides' words.

import { openMicrophone, Speaker } from "./audio.js";
import { setInCall, wayToBrowser } from "./device.js";
import { $, fill, h, keyed, tr } from "./dom.js";
import { share } from "./frames.js";
import { openLine } from "./line.js";
import { message, onSnapshot } from "./dashboard.js";
import { steadily } from "./steady.js";

const NOT_SENT = tr("You were muted when the line came back, so nothing was sent late. If you had no answer, ask again.");
const REFUSALS = {
  microphone: {
    NotAllowedError: tr("The microphone wasn't allowed. Allow it in the browser and in the system's privacy settings, then try again."),
    NotFoundError: tr("The microphone wasn't found. Plug one in, then try again."),
    other: tr("The microphone couldn't be opened. Close what else is using it, then try again."),
  },
  camera: {
    NotAllowedError: tr("The camera wasn't allowed. Allow it in the browser and in the system's privacy settings, then try again."),
    NotFoundError: tr("The camera wasn't found. Plug one in, then try again."),
    other: tr("The camera couldn't be opened. Close what else is using it, then try again."),
  },
  screen: { other: tr("The screen wasn't shared. Allow it in the browser and in the system's privacy settings, then try again.") },
};

// Everything that lasts as long as the microphone is open.
let call = null;
// Whether one of the call's cards is open while another view hides it.
let hasUnseenCard = false;

async function start() {
  const own = (call = { state: "connecting", linked: true, speaker: new Speaker() });
  $("feed").replaceChildren();
  setInCall(true);
  show();
  try {
    const lost = () => end(tr("The microphone was disconnected."));
    own.microphone = await openMicrophone((pcm) => own.line?.speak(pcm), lost, show);
  } catch (error) {
    return own === call && end(...refused("microphone", error));
  }
  if (own !== call) return own.microphone.close();
  const chosen = ["wake", "faces"].filter((name) => $(name).checked);
  own.line = openLine(chosen.map((name) => `${name}=1`).join("&"), take);
  show();
}

function end(...why) {
  for (const part of ["line", "microphone", "speaker", "sharing"]) call?.[part]?.close();
  call = null;
  setInCall(false);
  show();
  $("state").replaceChildren(...why);
}

function take(news) {
  if (news.sound) return call.speaker.play(news.sound);
  if (news.ended) return end(news.ended);
  // Beats keep time where a hidden tab's timers would not.
  if (news.beat) return call.sharing?.look();
  if (news.hush) call.speaker.hush();
  if (news.line) return steadily(() => append(keyed(`line-${news.line}`, news, words)));
  const [wasDown, wasLinked] = [isDown(), call.linked];
  Object.assign(call, news);
  if (wasDown && !isDown() && call.muted) note(NOT_SENT);
  if (news.linked) {
    if (call.muted) call.line.forget();
    // The views' socket went the same way, and may not know.
    if (!wasLinked) dispatchEvent(new Event("online"));
    sendOptions();
  }
  // A new connection has not seen the picture, however still it is.
  if (news.frame || news.linked || news.state === "on") call.sharing?.refresh();
  show();
}

function sendOptions() {
  call?.line?.tell({ remarks: $("remarks").checked, muted: Boolean(call.muted), source: call.sharing?.name ?? "" });
  show();
}

function stopSharing() {
  call.sharing?.close();
  call.sharing = null;
  sendOptions();
}

async function startSharing(name) {
  const own = call;
  stopSharing();
  own.asking = true;
  show();
  try {
    const onFrame = (jpeg) => own.line.show(name, jpeg);
    own.sharing = await share(name, own.front, $("preview"), { onFrame, onEnded: stopSharing, onChange: show });
  } catch (error) {
    note(...refused(name, error));
  }
  own.asking = false;
  if (own === call) sendOptions();
  else own.sharing?.close();
}

const refused = (device, error) => [REFUSALS[device][error.name] ?? REFUSALS[device].other, " ", wayToBrowser() || ""];

const isDown = () => !call.linked || call.state === "reconnecting";

/** The sentence under the buttons, and the indicator that every view shows. */
function status() {
  if (isDown()) return [tr("The line dropped. Reconnecting…"), tr("Reconnecting…")];
  if (call.state === "connecting") return [tr("Connecting…"), tr("Connecting…")];
  if (call.muted) return [tr("Muted. LocalGem can't hear you.")];
  if (call.microphone.isPaused()) return [tr("This device has paused the microphone.")];
  if (call.state === "waiting") return [tr("Say “{phrase}”. Until then nothing goes to Gemini.", call)];
  return [tr("Listening. Talk over it to interrupt.")];
}

function microphoneLabel() {
  if (call.muted) return tr("Muted");
  if (call.microphone.isPaused()) return tr("Microphone paused");
  return call.state === "waiting" ? tr("Listening for “{phrase}”", call) : tr("Microphone on");
}

function sharingLabel({ name, isPaused }) {
  const held = isPaused() || !call.linked || call.state !== "on";
  if (name === "screen") return held ? tr("Sharing screen is paused") : tr("Sharing screen");
  return held ? tr("Sharing camera is paused") : tr("Sharing camera");
}

function show() {
  const [sentence, trouble] = call ? status() : [];
  // Written only when it changes, or a screen reader would say it again.
  if (call && $("state").textContent !== sentence) $("state").textContent = sentence;
  Object.assign($("start"), { textContent: call ? tr("End call") : tr("Start call"), className: call ? "danger" : "primary" });
  for (const name of ["screen", "camera"]) {
    Object.assign($(name), { disabled: !call?.line || call.asking, ariaPressed: call?.sharing?.name === name });
  }
  flip.disabled = call?.sharing?.name !== "camera";
  Object.assign($("mute"), { disabled: !call?.microphone, ariaPressed: Boolean(call?.muted) });
  $("wake").disabled = $("faces").disabled = Boolean(call);
  const indicators = call && [
    trouble,
    hasUnseenCard && tr("Waiting for your tap"),
    call.microphone && microphoneLabel(),
    call.sharing && sharingLabel(call.sharing),
    $("remarks").checked && tr("Remarks on"),
    $("faces").checked && (call.enrolled === 0 ? tr("Nobody is enrolled") : tr("Naming enrolled people")),
  ];
  fill($("indicators"), (indicators ?? []).map((label) => label && h("span.tag", `● ${label}`)));
}

const note = (...content) => steadily(() => append(h("p.warning", content)));

const words = ({ owners, text }) =>
  h(owners ? "p.words.owners" : "p.words", h("span.quiet", owners ? tr("You") : "LocalGem"), h("bdi", text));

// A card that waits stays at the foot, so that the talk going on does not move its buttons.
const append = (element) =>
  element.isConnected || $("feed").insertBefore(element, $("feed").querySelector(".card:has(button)"));

// Cards and receipts take their place among the words when they first come.
const seen = new Set();
onSnapshot(({ live, view }) => {
  for (const data of live) {
    if (!seen.has(data.id) || $(`live-${data.id}`)) append(message(data, "live"));
    seen.add(data.id);
  }
  const isUnseen = !["live", "approvals"].includes(view) && live.some(({ asks }) => asks);
  if (isUnseen === hasUnseenCard) return;
  hasUnseenCard = isUnseen;
  show();
});

$("start").onclick = () => (call ? end(tr("The call has ended.")) : start());
$("mute").onclick = () => {
  call.microphone.mute((call.muted = !call.muted));
  sendOptions();
};
$("screen").onclick = $("camera").onclick = ({ target }) =>
  call.sharing?.name === target.id ? stopSharing() : startSharing(target.id);
$("remarks").onchange = sendOptions;

// A phone has two cameras, and cannot share its screen.
const flip = h("button", { disabled: true }, tr("Flip camera"));
flip.onclick = () => {
  call.front = !call.front;
  startSharing("camera");
};
if (matchMedia("(pointer: coarse)").matches) $("camera").after(flip);
$("screen").hidden = !navigator.mediaDevices?.getDisplayMedia;
