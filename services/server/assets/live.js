// Keeps a page up to date in place. Every page also works without this.
"use strict";

const main = document.querySelector("main");
const byId = (id) => document.getElementById(id);
document.documentElement.classList.add("scripted");

// Changes only what differs, so that focus, scroll, selection and open sections stay as they are.
function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  const isUserState = (name) => name === "open" || name === "aria-busy";
  for (const { name } of [...old.attributes]) {
    if (!isUserState(name) && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (!isUserState(name) && old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const kindOf = (node) => node.nodeName + (node.id ? `#${node.id}` : `.${node.classList?.[0]}`);
  const unused = new Map();
  for (const node of old.childNodes) {
    const kind = kindOf(node);
    (unused.get(kind) ?? unused.set(kind, []).get(kind)).push(node);
  }
  const wanted = [...fresh.childNodes].map((node) => {
    const kept = unused.get(kindOf(node))?.shift();
    if (kept) morph(kept, node);
    return kept ?? node;
  });
  for (const node of [...unused.values()].flat()) node.remove();
  // A moved element loses its focus and scroll position, so move the ones around it instead.
  const mustNotMove = (node) =>
    node.parentNode === old && (node.nodeName === "DETAILS" || node.contains(document.activeElement));
  let place = old.firstChild;
  for (const node of wanted) {
    while (place && place !== node && mustNotMove(node)) {
      const passed = place;
      place = place.nextSibling;
      passed.remove();
    }
    if (node === place) place = place.nextSibling;
    else old.insertBefore(node, place);
  }
}

function showConnection(tone, words) {
  const connection = byId("connection");
  if (connection.textContent !== words) Object.assign(connection, { className: tone, textContent: words });
}

let isFetching = false;
let isStale = false;

// One request at a time. Refreshes requested meanwhile are merged into one more request.
async function refresh() {
  isStale = true;
  if (isFetching) return;
  isFetching = true;
  while (isStale) {
    isStale = false;
    try {
      await draw(location.href);
      if (changes?.readyState === EventSource.OPEN) showConnection("good", "Live");
    } catch {
      showConnection("bad", "Out of date");
    }
  }
  isFetching = false;
}

async function draw(address) {
  const response = await fetch(address, { headers: { accept: "text/html" } });
  if (response.status === 401) return location.reload();
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  morph(main, page.querySelector("main"));
  document.title = page.title;
  const slider = byId("at");
  if (slider && address === location.href && !pendingFilter) slider.value = slider.defaultValue;
}

let changes = null;
let clock = null;

// A hidden page disconnects, so it causes no load and uses none of the browser's few connections.
function follow() {
  changes?.close();
  clearInterval(clock);
  const seconds = document.body.dataset.live;
  if (!seconds || document.hidden) return;
  changes = new EventSource("/api/live");
  changes.onmessage = refresh;
  changes.onerror = () => showConnection("bad", "Out of date");
  clock = setInterval(() => {
    if (changes.readyState === EventSource.CLOSED) follow();
    refresh();
  }, seconds * 1000);
}
document.addEventListener("visibilitychange", follow);
follow();

let pendingFilter = null;

// Filters and the slider put their values in the URL, then refresh the page.
main.addEventListener("input", ({ target }) => {
  const form = target.closest("form[data-follow]");
  if (!form || pendingFilter) return;
  // Browsers limit how often the address may change.
  pendingFilter = setTimeout(() => {
    pendingFilter = null;
    const fields = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
    if (target.type === "range" && target.value === target.max) fields.delete(target.name);
    const query = String(fields);
    history.replaceState(null, "", form.getAttribute("action") + (query && `?${query}`));
    refresh();
  }, 120);
});

let toastTimer = null;

function showToast(words, tone) {
  Object.assign(byId("toast"), { textContent: words, className: tone });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => byId("toast").replaceChildren(), tone ? 15000 : 6000);
}

main.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.getAttribute("action").startsWith("/api/")) return;
  event.preventDefault();
  if (form.hasAttribute("aria-busy") || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  form.setAttribute("aria-busy", "true");
  try {
    const body = new URLSearchParams(new FormData(form, event.submitter));
    const { message, error, task } = await (await fetch(form.action, { method: "POST", body })).json();
    // After an error, the person's text stays in the form.
    if (!error) form.reset();
    if (task) return location.assign(`/tasks/${task.id}`);
    showToast(message ?? error, error ? "bad" : "");
  } catch {
    showToast("The server did not answer, so this may not have been done.", "bad");
  } finally {
    form.removeAttribute("aria-busy");
  }
  refresh();
});

document.addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("input:not([type=range]), select, textarea");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  const rows = [...main.querySelectorAll(".row, .need h2 a, .round > summary")];
  const at = rows.indexOf(document.activeElement);
  const next = { "/": byId("search"), h: byId("at"), j: rows[at + 1], k: rows[at - 1] }[event.key];
  if (!next) return;
  event.preventDefault();
  next.focus();
});
