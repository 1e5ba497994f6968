// A call's socket. When the network drops or changes it dials again, and each side sends what the other missed.

import { connect, tr } from "./dom.js";

// The other side beats once a second.
const QUIET_MS = 5000;
const REDIAL_MS = 500;
const LONGEST_AWAY_MS = 60_000;
const REDIALLING = 4000;
const ENDINGS = {
  1001: tr("The call ended, because the console or the bot was stopped or started."),
  4001: tr("The call ended with this session. Send /call in Telegram for a new one."),
};
const caller = crypto.randomUUID();

/** `take` gets the news, the reply's sound, and `{ linked }` whenever that changes. */
export function openLine(options, take) {
  let socket, timer, linked = false, heardAt = 0;
  // How many messages have come; and the sound not known to have arrived, after `got` pieces that did.
  let have = 0, got = 0, kept = [];

  function dial() {
    socket = Object.assign(connect(`live?${options}&call=${caller}&have=${have}`), { onmessage, onclose });
    wait(onclose, QUIET_MS);
  }

  function wait(then, milliseconds) {
    clearTimeout(timer);
    timer = setTimeout(then, milliseconds);
  }

  function close(code) {
    clearTimeout(timer);
    socket.onmessage = socket.onclose = null;
    socket.close(code);
    linked = false;
  }

  function onclose({ code } = {}) {
    close(REDIALLING);
    if (code in ENDINGS) return take({ ended: ENDINGS[code] });
    if (code && !heardAt) return take({ ended: tr("LocalGem isn't answering, so the call couldn't start.") });
    if (Date.now() - (heardAt ||= Date.now()) > LONGEST_AWAY_MS) {
      return take({ ended: tr("The call ended, because the connection was gone for a minute.") });
    }
    wait(dial, REDIAL_MS);
    take({ linked });
  }

  function onmessage({ data }) {
    heardAt = Date.now();
    wait(onclose, QUIET_MS);
    const news = typeof data === "string" ? JSON.parse(data) : { sound: data };
    have = news.beat ? news.sent : have + 1;
    if (news.beat) {
      kept.splice(0, news.got - got);
      got = news.got;
      socket.send(JSON.stringify(news));
      if (!linked) {
        take({ linked: (linked = true) });
        for (const piece of kept) socket.send(piece);
      }
    }
    take(news);
  }

  const send = (message) => linked && socket.send(message);
  dial();
  return {
    tell: (options) => send(JSON.stringify(options)),
    speak: (pcm) => send((kept[kept.length] = marked("a", pcm))),
    // Never kept, since by the time of another try the sharing may have stopped.
    show: (source, jpeg) => send(marked(source[0], jpeg)),
    /** As the line comes back: send none of what was said meanwhile. */
    forget: () => (kept = []),
    close: () => close(1000),
  };
}

function marked(kind, content) {
  const bytes = new Uint8Array(content.byteLength + 1);
  bytes[0] = kind.charCodeAt();
  bytes.set(new Uint8Array(content), 1);
  return bytes;
}
