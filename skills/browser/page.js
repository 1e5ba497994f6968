// Runs in every frame before the page's own scripts. It is one expression, evaluated once.
globalThis[Symbol.for("localgem")] ??= (() => {
  // Telling when the page has finished answering an input

  const QUIET = 50, LONGEST_TIMER = 1000, LONGEST_STIR = 1000;
  const { setTimeout: later, clearTimeout: forget } = window;
  const sleep = (ms) => new Promise((done) => later(done, ms));
  const paint = () => Promise.race([new Promise(requestAnimationFrame), sleep(100)]);
  // What the page does between a look and the next input is its own business: clocks, carousels.
  let answering = true, touchedAt = -Infinity, stirredAt = 0, restless = new WeakSet();
  const timers = new Set(), repeats = new Map();

  const onInput = () => {
    for (const [key, times] of repeats) if (times < Infinity) repeats.delete(key);
    answering = true, touchedAt = performance.now();
  };
  for (const type of ["pointermove", "pointerdown", "keydown", "input", "change", "wheel"])
    addEventListener(type, onInput, { capture: true, passive: true });
  const stir = (node) => {
    if (!answering) restless.add(node);
    else if (!restless.has(node)) stirredAt = performance.now();
  };
  addEventListener("scroll", (event) => stir(event.target), true);
  new MutationObserver((changes) => changes.forEach((change) => stir(change.target))).observe(
    document, { subtree: true, childList: true, attributes: true, characterData: true });

  window.setTimeout = new Proxy(later, {
    apply(_, self, [work, delay = 0, ...rest]) {
      const id = later(work, delay, ...rest);
      if (delay > LONGEST_TIMER || delay < QUIET / 2) return id;
      // A timer that keeps setting itself again is a clock, and never ends.
      const key = delay + String(work).slice(0, 200);
      repeats.set(key, answering ? (repeats.get(key) ?? 0) + 1 : Infinity);
      if (repeats.get(key) <= 2) {
        timers.add(id);
        later(() => timers.delete(id), delay);
      }
      return id;
    },
  });
  for (const name of ["clearTimeout", "clearInterval"])
    window[name] = new Proxy(forget, { apply: (_, self, [id]) => (timers.delete(id), forget(id)) });

  function expect(key, longest) {
    // Only just after an input, or a socket that chatters would hold up every step.
    if (performance.now() - touchedAt > LONGEST_TIMER / 2 || longest > LONGEST_TIMER) return;
    timers.add(key);
    return later(() => timers.delete(key), longest);
  }
  // An input may also be answered by an interval's first tick, or over a socket.
  window.setInterval = new Proxy(setInterval, {
    apply(start, self, args) {
      const id = start(...args);
      expect(id, args[1] ?? 0);
      return id;
    },
  });
  WebSocket.prototype.send = new Proxy(WebSocket.prototype.send, {
    apply(send, socket, args) {
      const answered = () => timers.delete(answered);
      if (expect(answered, LONGEST_TIMER))
        socket.addEventListener("message", answered, { once: true });
      return send.apply(socket, args);
    },
  });

  const animating = () => document.getAnimations().some((animation) =>
    animation.playState === "running" && animation.effect?.getComputedTiming().endTime <= 1000);

  function runsScripts() {
    let heard = false;
    const probe = new EventTarget();
    probe.addEventListener("probe", () => (heard = true));
    probe.dispatchEvent(new Event("probe"));
    return heard;
  }

  async function settle(patience) {
    // In a sandbox without scripts, no timer would ever wake us.
    if (!runsScripts()) return;
    const start = performance.now();
    await paint();
    for (let now; (now = performance.now()) - start < patience; await sleep(10)) {
      if (timers.size || document.readyState !== "complete") continue;
      const moving = now - Math.max(start, stirredAt) < QUIET || animating();
      if (!moving || now - start > LONGEST_STIR) return;
    }
  }

  // Describing elements

  const FIELDS = "input:not([type=hidden]),select,textarea";
  const ROLES = "button link tab menuitem option checkbox radio switch combobox textbox slider";
  const CONTROLS = `${FIELDS},a[href],button,summary,iframe,frame,[onclick],`
    + "[contenteditable]:read-write," + ROLES.split(" ").map((role) => `[role=${role}]`).join();
  const PRESSED = /^(submit|button|image|reset)$/, TICKED = /^(checkbox|radio)$/;
  const CARD = "[autocomplete*=cc-number],[autocomplete*=cc-csc],input[name*=cardnum i],"
    + "input[name*=card_num i],input[name*=card-num i],input[name*=cvv i],input[name*=cvc i],"
    + "iframe[title*='card number' i],iframe[title*='payment' i],iframe[name*=braintree]";
  const CAPTCHAS = /\/recaptcha\/|hcaptcha\.com|challenges\.cloudflare|arkoselabs|captcha-delivery/;
  const concealed = new WeakSet();
  let held = [], concealing = false;

  const tidy = (text) => (text ?? "").slice(0, 2000).replace(/\s+/g, " ").trim().slice(0, 300);
  const shown = (element) => element.checkVisibility({ visibilityProperty: true });
  // In a form, a field named "matches" hides the method.
  const is = (element, selector) => Element.prototype.matches.call(element, selector);
  const isFrame = (element) => is(element, "iframe,frame");
  const parentOf = (element) => element.parentElement ?? element.getRootNode().host;

  function everything(selector, root = document) {
    return [...root.querySelectorAll("*")].flatMap((element) => [
      ...(is(element, selector) ? [element] : []),
      ...(element.shadowRoot ? everything(selector, element.shadowRoot) : []),
    ]);
  }

  function ownWords(label) {
    const copy = label.cloneNode(true);
    copy.querySelectorAll(FIELDS).forEach((field) => field.remove());
    return copy.textContent;
  }

  function nameOf(element) {
    const attribute = (name) => element.getAttribute(name);
    const labels = (attribute("aria-labelledby") ?? "").split(" ")
      .map((id) => element.getRootNode().getElementById?.(id)?.textContent ?? "").join(" ");
    const field = is(element, FIELDS), whole = is(element, "body,html");
    const own = field ? PRESSED.test(element.type) && element.value
      : !whole && !element.isContentEditable && (element.innerText ?? element.textContent);
    return [
      own, attribute("aria-label"), labels, field && [...element.labels].map(ownWords).join(" "),
      attribute("placeholder"), attribute("title"), attribute("alt"),
      !whole && element.querySelector("[alt]")?.getAttribute("alt"), attribute("name"),
    ].map((text) => tidy(text || "")).find(Boolean) ?? "";
  }

  function roleOf(element) {
    if (element.localName === "input") return PRESSED.test(element.type) ? "button" : element.type;
    return element.getAttribute("role") ?? (element.localName === "a" ? "link" : element.localName);
  }

  // The row that tells one Delete button from the next.
  const rowOf = (element) => tidy(element.closest("tr,li,[role=row],[role=listitem]")?.textContent);

  function valueOf(element) {
    if (is(element, "input") && TICKED.test(element.type)) return element.checked ? "on" : "off";
    if (is(element, "select")) return [...element.selectedOptions].map((o) => o.label).join(", ");
    if (!is(element, FIELDS) || PRESSED.test(element.type)) return element.ariaChecked ?? "";
    return isSecret(element) ? element.value && "[hidden]" : element.value.slice(0, 300);
  }

  const isSecret = (element) => element.type === "password" || concealed.has(element);

  function describe(element) {
    const { x, y, width, height } = element.getBoundingClientRect();
    const style = isFrame(element) && getComputedStyle(element);
    return {
      index: held.push(element) - 1,
      box: [x, y, width, height],
      // Where a frame's own coordinates start.
      origin: style ? [x + element.clientLeft + parseFloat(style.paddingLeft),
        y + element.clientTop + parseFloat(style.paddingTop)] : null,
      role: roleOf(element),
      name: nameOf(element),
      value: valueOf(element),
      disabled: is(element, ":disabled"),
      options: is(element, "select") ? [...element.options].map((option) => option.label) : null,
    };
  }

  function examine(element) {
    const form = element.form ?? element.closest("form");
    const submit = [...(form?.querySelectorAll("button,input") ?? [])]
      .find((control) => /^(submit|image)$/.test(control.type));
    const editable = is(element, ":read-write");
    return {
      ...describe(element),
      id: element.getAttribute("id") ?? "",
      row: rowOf(element),
      host: location.hostname,
      editable,
      secret: isSecret(element),
      dropdown: is(element, "select") && !element.multiple && element.size < 2,
      // What Enter in this field would press.
      submit: is(element, "input") && submit ? nameOf(submit) : "",
      // Its words for a screen reader may say more than its face does.
      label: tidy(element.ariaLabel),
      card: [...(form ?? document).querySelectorAll(CARD)].some(shown),
      captcha: (window !== top && CAPTCHAS.test(location.host + location.pathname))
        || is(element, ":is([id*=captcha i],[name*=captcha i]):not(form,body,button)"),
    };
  }

  function topmost(x, y) {
    let found = document.elementFromPoint(x, y);
    for (let inner; (inner = found?.shadowRoot?.elementFromPoint(x, y)) && inner !== found;)
      found = inner;
    return found;
  }

  function controlAt(x, y) {
    const hit = topmost(x, y), labelled = hit?.closest("label")?.control;
    if (labelled && roleOf(labelled) === "button") return labelled;
    for (let element = hit; element; element = parentOf(element))
      if (is(element, CONTROLS)) return element;
    return hit;
  }

  // Nowhere, if it is off the screen, scrolled out of its box, or behind something else.
  function whereToClick(element) {
    const { left, top, right, bottom } = element.getClientRects()[0] ?? {};
    if (!(right > 0 && bottom > 0 && left < innerWidth && top < innerHeight)) return null;
    const x = (Math.max(left, 0) + Math.min(right, innerWidth)) / 2;
    const y = (Math.max(top, 0) + Math.min(bottom, innerHeight)) / 2;
    for (let hit = topmost(x, y); hit; hit = parentOf(hit))
      if (hit === element || hit.control === element || hit === element.getRootNode().host)
        return [x, y];
    return null;
  }

  function conceal(element) {
    concealed.add(element);
    element.style.setProperty("-webkit-text-security", "disc", "important");
  }
  // A one-time code often spreads over several boxes as it is typed.
  addEventListener("input", (event) => concealing && conceal(event.composedPath()[0]), true);

  return {
    settle,
    element: (index) => held[index],
    examine: (index) => held[index]?.isConnected ? examine(held[index]) : null,
    conceal: (on) => { concealing = on; },
    text: () => document.body?.innerText ?? document.documentElement?.textContent ?? "",

    at(x, y) {
      const element = controlAt(x, y);
      return element && examine(element);
    },

    focused() {
      let element = document.activeElement;
      while (element?.shadowRoot?.activeElement) element = element.shadowRoot.activeElement;
      return element && examine(element);
    },

    // The controls in view, then the fields that are not, for filling a long form at once.
    survey(most) {
      answering = false, restless = new WeakSet(), held = [];
      repeats.clear();
      const inView = [], beyond = [];
      for (const element of everything(CONTROLS)) {
        if (inView.length >= most) break;
        const point = whereToClick(element);
        if (point) inView.push([element, point]);
        else if (is(element, FIELDS) && (element.type === "file" || shown(element)))
          beyond.push([element, null]);
      }
      const { scrollHeight } = document.documentElement ?? { scrollHeight: 0 };
      return {
        title: tidy(document.title),
        scrolled: [scrollY, scrollHeight - innerHeight].map(Math.round),
        elements: [...inView, ...beyond].slice(0, most)
          .map(([element, point]) => ({ ...describe(element), point })),
      };
    },

    // Anything short of one sure match is no match: a wrong click is worse than a model call.
    find({ role, name, id, row }) {
      const tag = /^[a-z][a-z\d-]*$/.test(role) ? `,${role}` : "";
      let found = everything(`${CONTROLS},[role]${tag}`).filter((element) =>
        roleOf(element) === role && (role === "file" || shown(element))
        && nameOf(element) === name && rowOf(element) === row);
      found = found.filter((outer) => !found.some((e) => e !== outer && outer.contains(e)));
      if (found.length > 1 || !name)
        found = found.filter((element) => (element.getAttribute("id") ?? "") === id);
      return found.length === 1 ? examine(found[0]) : null;
    },
  };
})()
