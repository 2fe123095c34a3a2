// citydesk: counts this page view, and draws each <citydesk-box>. See docs/box.md.
(() => {
  "use strict";
  const TAG = "citydesk-box", KEY = "citydesk-reader", MAX_BOXES = 6, MAX_ADDRESS = 2000;
  const MINUTES = { year: 525960, month: 43830, day: 1440, hour: 60, minute: 1 };
  const STYLE = `
:host(:not([hidden])) { display: block }
.edge { height: 1px; margin-bottom: -1px }
section { margin: 1.5em 0; clear: both; line-height: 1.3; overflow-wrap: anywhere }
h2 { margin: 0 0 .7em; font-size: 1.2em }
h2, bdi { font-family: var(--citydesk-font) }
ul { margin: 0; padding: 0; list-style: none }
a { display: flex; gap: .5em 1em; align-items: start; color: inherit; text-decoration: none }
a:hover bdi { text-decoration: underline }
div { flex: 1; display: grid; gap: .3em; justify-items: start }
bdi { font-weight: 600; color: var(--citydesk-link) }
small { font-size: .8em }
time { display: inline-block }
img { aspect-ratio: 3/2; object-fit: cover; border-radius: var(--citydesk-radius, 3px) }
.list a { padding: .8em 0; border-top: 1px solid var(--citydesk-rule, #8885) }
.list img { order: 1; width: min(28%, 7.5em) }
.grid { display: grid; gap: 1.4em 1em;
  grid-template-columns: repeat(var(--citydesk-columns, auto-fill), minmax(8em, 1fr)) }
.grid a { flex-direction: column; font-size: .92em }
.grid img { width: 100% }
.grid:has(img) a:not(:has(img))::before {
  content: ""; width: 100%; aspect-ratio: 3/2; background: #8882 }`;

  // A page reports consent by citydeskConsent.push(), to a plain array until this has started.
  const script = document.currentScript, consents = (window.citydeskConsent ??= []);
  if (script.dataset.consent && !consents.length) consents.push(script.dataset.consent == "true");
  if (customElements.get(TAG)) return;

  const attempt = (action) => { try { return action(); } catch { return null; } };
  const short = (url) => [url, url.split("?")[0], ""].find((one) => one.length <= MAX_ADDRESS);
  const isWeb = (href) => href && /^https?:$/.test(make("a", { href }).protocol);
  const make = (name, attributes, ...children) => {
    const element = document.createElement(name);
    for (const key in attributes) element.setAttribute(key, attributes[key]);
    element.append(...children.filter(Boolean));
    return element;
  };

  // Not sendBeacon, which may send "Origin: null".
  const post = (call, message, options) => fetch(new URL(call, script.src), {
    method: "POST", body: JSON.stringify(message), mode: "cors",
    credentials: "omit", referrerPolicy: "no-referrer", ...options,
  });
  const report = (call, message) => post(call, message, { keepalive: true }).catch(() => {});

  const storedReader = () => attempt(() => localStorage.getItem(KEY).match(/^[0-9a-f]{32}$/)[0]);
  const consent = (isGiven) => attempt(() => {
    const reader = storedReader();
    if (isGiven === true && !navigator.globalPrivacyControl) {
      const digits = [...crypto.getRandomValues(new Uint8Array(32))];
      localStorage.setItem(KEY, reader ?? digits.map((n) => (n % 16).toString(16)).join(""));
    } else if (reader) {
      localStorage.removeItem(KEY);
      report("forget", { reader });
    }
  });

  const age = (time, tag) => {
    const minutes = Math.max(1, (Date.now() - new Date(time)) / 60000);
    const unit = Object.keys(MINUTES).find((one) => minutes >= MINUTES[one]);
    const language = attempt(() => new Intl.Locale(tag.closest("[lang]").lang.replace("_", "-")));
    const format = new Intl.RelativeTimeFormat(language ?? []);
    return format.format(-Math.floor(minutes / MINUTES[unit]), unit);
  };

  const onClick = (element, action) => {
    const listener = (event) => {
      const link = event.composedPath().find((one) => one.matches?.("a[href]"));
      if (link && event.button < 2) action(link);
    };
    for (const type of ["click", "auxclick"]) element.addEventListener(type, listener, true);
  };

  const onSeen = (edge, action) => {
    let timer, isInView;
    const restart = () => {
      clearTimeout(timer);
      if (isInView && !document.hidden) timer = setTimeout(() => {
        observer.disconnect();
        isInView = false;
        action();
      }, 1000);
    };
    const observer = new IntersectionObserver((entries) => {
      isInView = entries.pop().isIntersecting;
      restart();
    });
    observer.observe(edge);
    document.addEventListener("visibilitychange", restart);
  };

  const draw = (tag, box) => {
    if (!box) return console.warn(`citydesk: editorial.yaml has no box "${nameOf(tag)}".`);
    const { list_id, is_own } = box, heading = tag.getAttribute("heading") ?? box.heading;
    const clicked = (where) => report("click", { list_id, counts: isNew, ...where });
    const items = box.articles.map(({ title, url, image, category, published_at }, index) => {
      if (!isWeb(url)) return null;
      const time = published_at && make("time", { datetime: published_at }, age(published_at, tag));
      const link = make("a", { part: "link", href: url },
        isWeb(image) && make("img", { part: "image", loading: "lazy", alt: "", src: image }),
        make("div", {}, make("bdi", { part: "headline" }, title || url),
          make("small", { part: "details" }, category, category && time && " \u00b7 ", time)));
      link.addEventListener("error", (event) => event.target.remove(), true);
      onClick(link, () => clicked({ place: index + 1 }));
      return make("li", { part: "item" }, link);
    }).filter(Boolean);
    if (!(items.length || is_own || box.arm)) return; // in a test, an empty list counts too

    // A strict content security policy allows this, and no <style>.
    const sheet = new CSSStyleSheet(), edge = make("div", { class: "edge" });
    sheet.replaceSync(STYLE);
    const layout = (tag.getAttribute("layout") ?? box.layout) == "grid" ? "grid" : "list";
    const root = tag.attachShadow({ mode: "open" });
    root.adoptedStyleSheets = [sheet];
    root.append(edge, !items.length ? make("slot") : make("section", { part: "box" },
      heading && make("h2", { part: "heading" }, heading),
      make("ul", { part: "list", role: "list", class: layout }, ...items)));

    // Every arm of a test stands where the site's own box does.
    const selector = box.own != null && (box.own || tag.getAttribute("own"));
    let own = selector && attempt(() => document.querySelector(selector));
    if (own && !tag.contains(own)) {
      own.before(tag);
      if (items.length) own.style.setProperty("display", "none", "important");
    } else own = tag;
    if (is_own) onClick(own, (link) => clicked({ url: short(link.href) }));
    if (isNew) onSeen(edge, () =>
      report("seen", { list_id, empty: is_own && !own.querySelector("a[href]") }));
  };

  const nameOf = (tag) => tag.getAttribute("name")?.slice(0, 200) || "default";
  const isNew = !/reload|back/.test(performance.getEntriesByType("navigation")[0]?.type);
  const waiting = [], shown = [], known = new WeakSet();

  const view = async (counts) => {
    const tags = waiting.splice(0, MAX_BOXES);
    if (!(counts || tags.length)) return;
    const url = document.querySelector("link[rel~=canonical]")?.href || location.href.split("#")[0];
    const origin = document.referrer.split("/", 3).join("/");
    const response = await post("view", {
      url: short(url), referrer: short(origin == location.origin ? document.referrer : origin),
      reader: storedReader(), counts, boxes: tags.map(nameOf), shown: shown.slice(-MAX_BOXES),
    }, { signal: AbortSignal.timeout(10000) });
    if (!response.ok) throw Error(await response.text());
    (await response.json()).boxes.forEach((box, index) => {
      if (box) shown.push(box.list_id);
      draw(tags[index], box);
    });
  };

  // One call at a time, so that each can name the lists before it.
  let calls = Promise.resolve();
  const queue = (action) => (calls = calls.then(action).catch((e) => console.warn("citydesk:", e)));
  const event = (type) => new Promise((resolve) => document.addEventListener(type, resolve));
  queue(() => document.readyState == "loading" && event("DOMContentLoaded"));
  queue(() => document.prerendering && event("prerenderingchange"));
  queue(() => {
    if (consents.length || navigator.globalPrivacyControl) consent(consents.at(-1));
    consents.push = consent;
    return view(isNew);
  });
  customElements.define(TAG, class extends HTMLElement {
    connectedCallback() {
      if (known.has(this)) return;
      known.add(this);
      waiting.push(this);
      queue(() => view(false));
    }
  });
})();
