// @ts-check
// The server renders everything. This script puts its parts in place, posts forms
// and keeps the stream open.

/** @typedef {{key: string, html?: string}} Part With no html, it is as it was. */
/** @typedef {{title: string, regions: Record<string, Part[] | null>}} Screen */

/** @type {(id: string) => HTMLElement} */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const words = /** @type {HTMLTextAreaElement} */ (byId("words"));
const scroller = byId("scroller");
const focusable = "a, button, summary, input:not([type=hidden]), textarea, select";

// Only the stream's parts may become markup.
const trusted = /** @type {any} */ (window).trustedTypes?.createPolicy("parts", { createHTML: String });

/** @type {WeakMap<Element, Required<Part>>} */
const sources = new WeakMap();
/** @type {EventSource | undefined} */
let stream;
let retry = 0;
let arriving = true;
let following = true;

/** @returns {URLSearchParams} */
function place() {
  return new URLSearchParams(location.hash.slice(1));
}

/** @param {string} route @returns {string} */
function address(route) {
  const query = place();
  query.set("token", new URLSearchParams(location.search).get("token") ?? "");
  return `${route}?${query}`;
}

/** @param {string} id @param {string} message @returns {void} */
function tell(id, message) {
  byId(id).textContent = message;
  byId(id).hidden = message === "";
}

/** Makes a part's element, with what the user had opened or focused in the old one.
 * @param {Required<Part>} part @param {Element | undefined} old @returns {Element} */
function build(part, old) {
  const template = document.createElement("template");
  template.innerHTML = trusted ? trusted.createHTML(part.html) : part.html;
  const fresh = /** @type {Element} */ (template.content.firstElementChild);
  sources.set(fresh, part);
  if (!old) return fresh;
  const toggled = /** @type {HTMLDetailsElement | null} */ (old.querySelector("details[data-toggled]"));
  const details = fresh.querySelector("details");
  if (toggled && details) {
    details.open = toggled.open;
    details.dataset.toggled = "";
  }
  const focused = [old, ...old.querySelectorAll(focusable)].findIndex((element) => element === document.activeElement);
  old.replaceWith(fresh);
  /** @type {HTMLElement | undefined} */ ([fresh, ...fresh.querySelectorAll(focusable)][focused])?.focus({ preventScroll: true });
  return fresh;
}

/** Leaves alone the elements that have not changed, and so what is typed in them.
 * @param {HTMLElement} region @param {Part[]} parts @returns {void} */
function fill(region, parts) {
  const present = new Map([...region.children].map((element) => [sources.get(element)?.key, element]));
  const wanted = parts.map(({ key, html }) => {
    const old = present.get(key);
    present.delete(key);
    return old && (html === undefined || html === sources.get(old)?.html) ? old : build({ key, html: html ?? "" }, old);
  });
  for (const gone of present.values()) gone.remove();
  let next = region.firstElementChild;
  for (const element of wanted) {
    if (element === next) next = element.nextElementSibling;
    else region.insertBefore(element, next);
  }
}

/** @returns {boolean} Whether the newest of what is shown is at the bottom. */
function grows() {
  return place().has("session") && place().get("view") !== "changes";
}

/** @param {Screen} screen @returns {void} */
function show(screen) {
  document.title = screen.title;
  for (const [id, parts] of Object.entries(screen.regions)) fill(byId(id), parts ?? []);
  if (arriving && !following) scroller.scrollTop = 0;
  if (arriving && location.hash === "") words.focus();
  arriving = false;
  follow();
}

/** @returns {void} */
function follow() {
  if (following && grows()) scroller.scrollTop = scroller.scrollHeight;
}

/** @returns {void} */
function disconnect() {
  clearTimeout(retry);
  stream?.close();
  stream = undefined;
}

// A browser keeps six connections to a server, so of the hidden tabs only the one
// that was looked at last holds a stream.
const tabs = new BroadcastChannel("stream");
tabs.onmessage = () => document.hidden && disconnect();

/** @returns {void} */
function connect() {
  disconnect();
  if (!document.hidden) tabs.postMessage("");
  stream = new EventSource(address("stream"));
  stream.onmessage = (message) => {
    tell("offline", "");
    show(JSON.parse(message.data));
  };
  stream.onerror = () => {
    const refused = stream?.readyState === EventSource.CLOSED;
    disconnect();
    tell("offline", refused
      ? "Kamaji no longer takes this page’s token. Open the address that kamaji web printed last."
      : "Kamaji does not answer. Trying again…");
    retry = setTimeout(connect, refused ? 10_000 : 1000);
  };
}

/** @returns {string} */
function draftKey() {
  return `draft ${place().get("session") ?? ""}`;
}

/** @param {boolean} open @returns {void} */
function drawer(open) {
  document.body.classList.toggle("drawn", open);
  byId("opener").setAttribute("aria-expanded", String(open));
}

/** @returns {void} */
function arrive() {
  arriving = true;
  following = grows() && (!place().has("page") || scroller.scrollTop < scroller.clientHeight);
  words.value = sessionStorage.getItem(draftKey()) ?? "";
  tell("refusal", "");
  drawer(false);
  connect();
}

/** Posts an action. What was typed stays where it is unless the server took it.
 * @param {HTMLElement} source @param {URLSearchParams} body @returns {Promise<void>} */
async function act(source, body) {
  if (source.ariaBusy) return;
  source.ariaBusy = "true";
  tell("refusal", "");
  const draft = draftKey();
  try {
    const response = await fetch(address(source.dataset.action ?? ""), { method: "POST", body });
    if (!response.ok) return tell("refusal", await response.text());
    if (source.contains(words)) {
      const sent = body.get("text") ?? "";
      if (words.value.startsWith(sent)) words.value = words.value.slice(sent.length);
      sessionStorage.removeItem(draft);
      following = true;
    }
    const onward = response.headers.get("Location");
    if (onward) location.hash = onward;
  } catch {
    tell("refusal", "Kamaji did not answer. See whether it was done before you try again.");
  } finally {
    source.ariaBusy = null;
  }
}

addEventListener("submit", (event) => {
  event.preventDefault();
  const form = /** @type {HTMLFormElement} */ (event.target);
  const body = new URLSearchParams();
  new FormData(form, event.submitter).forEach((value, name) => body.append(name, String(value)));
  act(form, body);
});

addEventListener("click", (event) => {
  const target = /** @type {HTMLElement} */ (event.target);
  if (target.matches("button[data-action]")) act(target, new URLSearchParams());
  target.closest("summary")?.parentElement?.setAttribute("data-toggled", "");
  if (target.closest("summary")) following = false;
  drawer(target.id === "opener" && !document.body.classList.contains("drawn"));
});

/** @type {Record<string, string>} */
const shortcuts = { "/": "#words", a: ".ask", s: "#drawer [aria-current], #drawer:not(:has([aria-current])) a" };

/** How soon after a letter another key still counts as typing, in milliseconds. */
const typingPause = 500;
let lastLetter = { key: "", time: -Infinity };

/** Keeps typing that lands on an approval from pressing its buttons, and gives it to the draft.
 * @param {KeyboardEvent} event @returns {boolean} Whether the key was typing. */
function divertTyping(event) {
  const target = /** @type {HTMLElement} */ (event.target);
  const earlier = event.timeStamp - lastLetter.time < typingPause ? lastLetter.key : "";
  const letter = [...event.key].length === 1 && event.key !== " ";
  lastLetter = { key: event.key, time: letter ? event.timeStamp : -Infinity };
  if (!target.closest(".ask") || target.matches("input") || event.key === "Tab") return false;
  const typing = earlier ? letter || event.key === " " || event.key === "Enter" : letter && !(event.key in shortcuts);
  if (!typing) return false;
  scroller.focus(); // in a view with no message box, the keys at least leave the buttons
  words.focus();
  if (document.activeElement === words) words.value += earlier;
  if (event.key === "Enter") event.preventDefault();
  return true;
}

addEventListener("keydown", (event) => {
  const target = /** @type {HTMLElement} */ (event.target);
  const commanded = event.ctrlKey || event.metaKey;
  if (event.isComposing || event.altKey || (!commanded && divertTyping(event))) return;
  if (event.key === "Escape") {
    drawer(false);
    scroller.focus();
  } else if (target.matches("input, textarea, select")) {
    if (event.key !== "Enter" || !(commanded || (target === words && !event.shiftKey))) return;
    event.preventDefault();
    /** @type {HTMLElement | null | undefined} */ (target.closest("form")?.querySelector("button:not([type])"))?.click();
  } else if (event.key in shortcuts && !commanded) {
    event.preventDefault();
    drawer(event.key === "s");
    /** @type {HTMLElement | null} */ (document.querySelector(shortcuts[event.key]))?.focus();
  }
});

let scrolledTo = 0;
scroller.addEventListener("scroll", () => {
  const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 40;
  // Content that grew is no reason to stop following; only a move upwards is.
  if (!arriving) following = atEnd || (following && scroller.scrollTop >= scrolledTo);
  scrolledTo = scroller.scrollTop;
});
new ResizeObserver(follow).observe(scroller);
words.addEventListener("input", () => sessionStorage.setItem(draftKey(), words.value));
document.addEventListener("visibilitychange", () => document.hidden || (stream ? tabs.postMessage("") : connect()));
addEventListener("hashchange", arrive);
arrive();
