// Trading what Telegram, or a one-time link, put in the address for a session.

Object.assign(document.body.style, { font: "17px/1.5 system-ui, sans-serif", margin: "20vh 1.5rem", textAlign: "center" });

// The server translates what this marks.
const tr = String;

async function enter() {
  const given = new URLSearchParams(location.hash.slice(1));
  history.replaceState(null, "", location.pathname + location.search);
  const headers = { "X-Init-Data": given.get("tgWebAppData") ?? "", "X-Once": given.get("once") ?? "" };
  const answer = await fetch(`/enter${location.search}`, { headers }).catch(() => null);
  if (answer?.ok) return location.replace(`${await answer.text()}#live`);
  const ours = [401, 403, 429].includes(answer?.status);
  document.querySelector("p").textContent = ours ? await answer.text() : tr("LocalGem isn't answering. Send /call in Telegram.");
}

addEventListener("hashchange", enter);
enter();
