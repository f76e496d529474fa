// @ts-check
// The server renders everything. This script puts its parts in place, posts forms
// and keeps the stream open.

/** @typedef {{key: string, html?: string}} Part With no html, it is as it was. */
/** @typedef {{title: string, regions: Record<string, Part[] | null>}} Screen */
/** @typedef {HTMLTextAreaElement | HTMLInputElement | HTMLSelectElement} Field */

/** @type {(id: string) => HTMLElement} */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const words = /** @type {HTMLTextAreaElement} */ (byId("words"));
const scroller = byId("scroller");
const commenter = /** @type {HTMLDialogElement} */ (byId("comment-dialog"));
const fields = "textarea, select, input:not([type=hidden])";

// Only what the server rendered may become markup.
const trusted = /** @type {any} */ (window).trustedTypes?.createPolicy("parts", { createHTML: String });

/** @type {WeakMap<Element, string>} */
const keys = new WeakMap();
/** Live output that is being read, and what it is to become afterwards.
 * @type {Map<Element, Element>} */
const paused = new Map();
/** What is typed and not yet sent. The session storage has a copy, if it fits, for a reload.
 * @type {Map<string, string>} */
const drafts = new Map(Object.entries(sessionStorage));
/** @type {EventSource | undefined} */
let stream;
let retry = 0;
let arriving = true;
let following = true;

/** @returns {URLSearchParams} */
function place() {
  return new URLSearchParams(location.hash.slice(1));
}

/** @param {string} route @param {string} [at] A place other than the page's. @returns {string} */
function address(route, at) {
  const query = at ? new URLSearchParams(at) : place();
  query.set("token", new URLSearchParams(location.search).get("token") ?? "");
  return `${route}?${query}`;
}

/** @param {HTMLElement} alert @param {string} message @returns {void} */
function tell(alert, message) {
  alert.textContent = message;
  alert.hidden = message === "";
}

/** @param {Field} field @returns {string} */
function draftKey(field) {
  return `${field.form?.dataset.draft} ${field.name}`;
}

/** @param {string} key @param {string} text @returns {void} */
function setDraft(key, text) {
  drafts.set(key, text);
  sessionStorage.removeItem(key);
  try {
    if (text) sessionStorage.setItem(key, text);
  } catch {
    // It is too long for the storage, and is kept until the next reload.
  }
}

/** @param {Element} root @returns {Field[]} */
function fieldsIn(root) {
  return /** @type {Field[]} */ ([...root.querySelectorAll(fields)]).filter((field) => field.form?.dataset.draft);
}

/** @param {Element} root @returns {void} */
function restoreDrafts(root) {
  for (const field of fieldsIn(root)) {
    const text = drafts.get(draftKey(field)) || field.dataset.initial || "";
    if (field.value !== text) field.value = text;
  }
}

/** @param {Element} element @returns {boolean} */
function hasSelection(element) {
  const selection = getSelection();
  return Boolean(selection && !selection.isCollapsed && selection.containsNode(element, true));
}

/** @param {Element} element @returns {boolean} Whether it is live output that the user has scrolled back or selected. */
function isBeingRead(element) {
  return element.matches(".tail") && (element.scrollTop < -4 || hasSelection(element));
}

/** @returns {void} */
function resumeOutput() {
  for (const [output, fresh] of paused) {
    if (output.isConnected && isBeingRead(output)) continue;
    paused.delete(output);
    update(output, fresh);
  }
}

/** @param {Node} node @returns {string} Equal for two nodes of which one may be updated to the other. */
function kindOf(node) {
  if (!(node instanceof HTMLElement)) return node.nodeName;
  return [node.nodeName, node.id, node.classList[0], node.getAttribute("name"), node.dataset.action, node.dataset.draft].join();
}

/** Changes an element in place, so that its scroll position, focus, selection and typed text stay.
 * @param {Element} old @param {Element} fresh @returns {void} */
function update(old, fresh) {
  if (isBeingRead(old)) {
    old.setAttribute("data-paused", "");
    paused.set(old, fresh);
    return;
  }
  if (old.matches("details[open]") && [...old.querySelectorAll(".tail")].some(isBeingRead)) old.setAttribute("data-toggled", "");
  const usersOwn = ["aria-busy", "data-toggled", old.hasAttribute("data-toggled") && "open"];
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (usersOwn.includes(name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  updateChildren(old, fresh);
}

/** @param {Element} old @param {Element} fresh @returns {void} */
function updateChildren(old, fresh) {
  const rest = [...old.childNodes].filter((node) => node !== commenter);
  for (const child of [...fresh.childNodes]) {
    const kind = kindOf(child);
    const at = (child instanceof Text ? rest.slice(0, 1) : rest).findIndex((node) => kindOf(node) === kind);
    if (at < 0) {
      old.insertBefore(child, rest[0] ?? null);
      if (child instanceof Element) restoreDrafts(child);
      continue;
    }
    for (const gone of rest.splice(0, at)) gone.remove();
    const match = rest.shift();
    if (match instanceof Text && child instanceof Text) {
      if (child.data.startsWith(match.data)) match.appendData(child.data.slice(match.length));
      else match.data = child.data;
    } else if (match instanceof Element && child instanceof Element) {
      update(match, child);
    }
  }
  for (const gone of rest) gone.remove();
}

/** @param {Part} part @param {Element | undefined} old @returns {Element} */
function build({ key, html = "" }, old) {
  if (old && html === "") return old;
  const template = document.createElement("template");
  template.innerHTML = trusted ? trusted.createHTML(html) : html;
  const fresh = /** @type {Element} */ (template.content.firstElementChild);
  if (old?.nodeName === fresh.nodeName) {
    update(old, fresh);
    return old;
  }
  old?.remove();
  keys.set(fresh, key);
  restoreDrafts(fresh);
  return fresh;
}

/** @param {HTMLElement} region @param {Part[]} parts @returns {void} */
function fill(region, parts) {
  const present = new Map([...region.children].map((element) => [keys.get(element), element]));
  const wanted = new Set(parts.map((part) => build(part, present.get(part.key))));
  const gone = [...region.children].filter((element) => !wanted.has(element));
  for (const element of gone) element.remove();
  const moved = [...gone, ...[...wanted].filter((element) => !element.isConnected)].some((element) => element.matches(".ask"));
  const focused = document.activeElement;
  let next = region.firstElementChild;
  for (const element of wanted) {
    if (element === next) next = element.nextElementSibling;
    else region.insertBefore(element, next);
  }
  // An element that moves loses the focus.
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
  if (moved) region.querySelectorAll(".answers").forEach(delayClicks);
}

/** Keeps a click that was meant for something else from pressing what has just taken its place.
 * @param {Element} element @returns {void} */
function delayClicks(element) {
  element.animate({ opacity: [0.5, 0.5], pointerEvents: ["none", "none"] }, 500);
}

/** @returns {boolean} Whether the newest of what is shown is at the bottom. */
function grows() {
  return place().has("session") && place().get("view") !== "changes";
}

/** @param {Screen} screen @returns {void} */
function show(screen) {
  document.title = screen.title;
  const focused = document.activeElement;
  const outcome = document.querySelector(".outcome")?.className;
  const deciders = new Set(byId("verdict").querySelectorAll("button"));
  for (const [id, parts] of Object.entries(screen.regions)) fill(byId(id), parts ?? []);
  for (const button of byId("verdict").querySelectorAll("button")) if (!deciders.has(button)) delayClicks(button);
  if (!commenter.isConnected) byId("verdict").before(commenter); // its line has gone, and what was typed has not
  if (focused !== document.activeElement && document.activeElement === document.body) {
    (commenter.contains(focused) ? /** @type {HTMLElement} */ (focused) : scroller).focus({ preventScroll: true });
  }
  if (!commenter.open && ![outcome, undefined].includes(document.querySelector(".outcome")?.className)) scroller.scrollTop = 0;
  words.placeholder = /** @type {HTMLElement | null} */ (byId("controls").firstElementChild)?.dataset.hint ?? "";
  if (arriving && !following) scroller.scrollTop = 0;
  if (arriving && location.hash === "") words.focus();
  arriving = false;
  follow();
}

/** @returns {void} */
function follow() {
  if (following && grows() && !hasSelection(scroller)) scroller.scrollTop = scroller.scrollHeight;
  byId("latest").hidden = !grows() || isAtEnd();
}

/** @returns {boolean} */
function isAtEnd() {
  return scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 40;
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
    tell(byId("offline"), "");
    show(JSON.parse(message.data));
  };
  stream.onerror = () => {
    const refused = stream?.readyState === EventSource.CLOSED;
    disconnect();
    tell(byId("offline"), refused
      ? "Kamaji no longer takes this page’s token. Open the address that kamaji web printed last."
      : "Kamaji does not answer. Trying again…");
    retry = setTimeout(connect, refused ? 10_000 : 1000);
  };
}

/** @param {URLSearchParams} at @returns {string} What the message box's draft is kept under. */
function composerAt(at) {
  return `message ${at.get("session") ?? at.get("view") ?? ""}`;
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
  byId("composer").dataset.draft = composerAt(place());
  restoreDrafts(byId("composer"));
  tell(byId("refusal"), "");
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  drawer(false);
  connect();
}

/** Posts an action. What was typed stays where it is unless the server took it.
 * @param {HTMLElement} source A form or a button. @param {URLSearchParams} body @param {HTMLElement | null} pressed
 * @returns {Promise<void>} */
async function act(source, body, pressed) {
  if (source.ariaBusy) return;
  source.ariaBusy = "true";
  const route = pressed?.dataset.action ?? source.dataset.action ?? "";
  const alert = /** @type {HTMLElement} */ (source.querySelector("[role=alert]") ?? byId("refusal"));
  // The server acts only on the changes that are shown.
  const version = /** @type {HTMLElement | null} */ (document.querySelector("[data-version]"))?.dataset.version;
  if (version && !body.has("version")) body.set("version", version);
  tell(alert, "");
  const from = location.hash;
  const sent = source.matches("[data-reusable]") ? [] : fieldsIn(source).map((field) => [draftKey(field), field.value]);
  try {
    const response = await fetch(address(route, source.dataset.at), { method: "POST", body });
    if (!response.ok) return tell(alert, await response.text());
    for (const [key, text] of sent) {
      const draft = drafts.get(key) ?? "";
      if (draft.startsWith(text)) setDraft(key, draft.slice(text.length).trimStart());
    }
    if (sent.length > 0) restoreDrafts(source);
    source.closest("dialog")?.close();
    if (location.hash === from && !pressed?.matches("[data-stays]")) goOn(source, response.headers.get("Location"));
  } catch {
    tell(alert, "Kamaji did not answer. See whether it was done before you try again.");
  } finally {
    source.ariaBusy = null;
  }
}

/** Follows an action that was taken. What was typed meanwhile goes along to the new session.
 * @param {HTMLElement} source @param {string | null} onward @returns {void} */
function goOn(source, onward) {
  following ||= source.contains(words);
  if (!onward || onward === location.hash) return;
  if (source.contains(words)) {
    setDraft(draftKey(words), "");
    source.dataset.draft = composerAt(new URLSearchParams(onward.slice(1)));
    setDraft(draftKey(words), words.value);
  }
  location.hash = onward;
}

/** Fills in a dialog and shows it: a comment under its line, and any other above the page.
 * @param {string} name @param {HTMLElement} opener @param {URLSearchParams} values @returns {void} */
function openDialog(name, opener, values) {
  const dialog = name === "comment" ? commenter : /** @type {HTMLDialogElement} */ (byId(`${name}-dialog`));
  const form = /** @type {HTMLFormElement} */ (dialog.firstElementChild);
  dialog.close();
  form.dataset.at = opener.dataset.at ?? location.hash.slice(1);
  form.dataset.draft = [name, new URLSearchParams(form.dataset.at).get("session"), values.get("subject"), values.get("kind")].join(" ");
  for (const field of /** @type {NodeListOf<Field>} */ (form.querySelectorAll("[name]"))) {
    field.value = field.dataset.initial = values.get(field.name) ?? "";
  }
  restoreDrafts(form);
  tell(/** @type {HTMLElement} */ (form.querySelector("[role=alert]")), "");
  opener.focus(); // where closing returns it
  if (dialog !== commenter) {
    dialog.showModal();
    form.querySelector("input[name=title]")?.select();
    return;
  }
  const details = opener.closest(".change")?.querySelector("details");
  if (details) details.open = true;
  (opener.closest(".comment, .diff > div") ?? details?.firstElementChild)?.after(dialog);
  dialog.show();
  dialog.scrollIntoView({ block: "nearest" });
}

/** @param {HTMLDialogElement} dialog @returns {void} */
function cancel(dialog) {
  for (const field of fieldsIn(dialog)) setDraft(draftKey(field), "");
  dialog.close();
}

/** @param {HTMLElement} number A line's. @returns {URLSearchParams} The fields of a comment on it. */
function lineOf(number) {
  const row = /** @type {HTMLElement} */ (number.parentElement);
  const next = row.nextElementSibling === commenter ? commenter.nextElementSibling : row.nextElementSibling;
  const edit = /** @type {HTMLElement | null | undefined} */ (next?.querySelector(":scope.comment > [data-opens]"));
  if (edit) return new URLSearchParams(edit.dataset.form);
  const file = /** @type {HTMLElement} */ (row.closest(".change"));
  const values = new URLSearchParams(file.dataset.form);
  values.set("subject", `Comment on ${file.ariaLabel}:${number.textContent}`);
  values.set("kind", { added: "+", removed: "-" }[row.className] ?? " ");
  values.set("number", number.textContent ?? "");
  values.set("line", row.lastElementChild?.textContent ?? "");
  return values;
}

/** @param {HTMLElement} number @param {number} step @returns {void} */
function moveThroughLines(number, step) {
  const all = /** @type {HTMLElement[]} */ ([...scroller.querySelectorAll("details[open] .number")]);
  all[all.indexOf(number) + step]?.focus();
}

addEventListener("submit", (event) => {
  event.preventDefault();
  const form = /** @type {HTMLFormElement} */ (event.target);
  const body = new URLSearchParams();
  new FormData(form, event.submitter).forEach((value, name) => body.append(name, String(value)));
  act(form, body, event.submitter);
});

addEventListener("click", (event) => {
  const target = /** @type {HTMLElement} */ (event.target);
  const summary = target.closest("summary");
  if (target.matches("button[type=button][data-action]")) act(target, new URLSearchParams(target.dataset.form), target);
  if (target.dataset.opens) openDialog(target.dataset.opens, target, new URLSearchParams(target.dataset.form));
  if (target.matches(".number")) openDialog("comment", target, lineOf(target));
  if (target.matches("[data-closes]")) cancel(/** @type {HTMLDialogElement} */ (target.closest("dialog")));
  summary?.parentElement?.setAttribute("data-toggled", "");
  if (summary && scroller.contains(summary)) following = false;
  if (target.id === "latest") {
    following = true;
    getSelection()?.removeAllRanges();
    for (const output of paused.keys()) output.scrollTop = 0;
    follow();
  }
  drawer(Boolean(target.closest("#opener")) && !document.body.classList.contains("drawn"));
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
  setDraft(draftKey(words), words.value);
  if (event.key === "Enter") event.preventDefault();
  return true;
}

addEventListener("keydown", (event) => {
  const target = /** @type {HTMLElement} */ (event.target);
  const commanded = event.ctrlKey || event.metaKey;
  if (event.isComposing || event.altKey || (!commanded && divertTyping(event))) return;
  if (event.key === "Escape") {
    drawer(false);
    if (commenter.contains(target)) commenter.close();
    else if (!target.closest("dialog")) scroller.focus();
  } else if (target.matches(".number") && ["ArrowUp", "ArrowDown"].includes(event.key)) {
    event.preventDefault();
    moveThroughLines(target, event.key === "ArrowUp" ? -1 : 1);
  } else if (target.matches("input, textarea, select")) {
    if (event.key !== "Enter" || !(commanded || ((target === words || commenter.contains(target)) && !event.shiftKey))) return;
    event.preventDefault();
    /** @type {HTMLElement | null | undefined} */ (target.closest("form")?.querySelector("button:not([type])"))?.click();
  } else if (event.key in shortcuts && !commanded && !target.closest("dialog")) {
    event.preventDefault();
    drawer(event.key === "s");
    /** @type {HTMLElement | null} */ (document.querySelector(shortcuts[event.key]))?.focus();
  }
});

const commands = byId("commands");
let commandsListedAt = -Infinity;

/** Shows the commands that match a /name while it is being typed. */
async function offerCommands() {
  const typed = () => /^\/(\S*)$/.exec(words.value)?.[1].toLowerCase();
  if (typed() !== undefined && performance.now() - commandsListedAt > 3000) {
    commandsListedAt = performance.now();
    const response = await fetch(address("commands")).catch(() => undefined);
    const html = response?.ok ? await response.text() : "";
    commands.innerHTML = trusted?.createHTML(html) ?? html;
  }
  const name = typed();
  const all = [...commands.querySelectorAll("button")];
  for (const button of all) button.hidden = name === undefined || !button.value.toLowerCase().includes(name);
  commands.hidden = all.every((button) => button.hidden);
}

/** @param {HTMLButtonElement | null} button */
function takeCommand(button) {
  if (!button) return;
  words.value = `${button.value} `;
  words.dispatchEvent(new Event("input", { bubbles: true }));
  words.focus();
}

words.addEventListener("input", offerCommands);
words.addEventListener("keydown", (event) => {
  if (commands.hidden || event.isComposing) return;
  if (event.key === "Tab" && !event.shiftKey) {
    event.preventDefault();
    takeCommand(commands.querySelector("button:not([hidden])"));
  } else if (event.key === "Escape") {
    commands.hidden = true;
  }
});
words.form?.addEventListener("submit", () => (commands.hidden = true));
commands.addEventListener("click", (event) => takeCommand(/** @type {Element} */ (event.target).closest("button")));

let scrolledTo = 0;
scroller.addEventListener("scroll", (event) => {
  if (event.target === scroller) {
    // Content that grew is no reason to stop following; only a move upwards is.
    if (!arriving) following = isAtEnd() || (following && scroller.scrollTop >= scrolledTo);
    scrolledTo = scroller.scrollTop;
    byId("latest").hidden = !grows() || following;
    return;
  }
  // An output or a diff is being read, unless it is back at its start.
  following = /** @type {Element} */ (event.target).scrollTop === 0 && (following || isAtEnd());
  resumeOutput();
}, { capture: true });
new ResizeObserver(follow).observe(scroller);
document.addEventListener("selectionchange", resumeOutput);
addEventListener("input", (event) => {
  const field = /** @type {Field} */ (event.target);
  if (field.form?.dataset.draft) setDraft(draftKey(field), field.value);
});
document.addEventListener("visibilitychange", () => document.hidden || (stream ? tabs.postMessage("") : connect()));
addEventListener("hashchange", arrive);
arrive();
