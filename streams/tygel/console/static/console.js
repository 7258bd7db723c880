// Keeps the page fresh without moving the reader, and copies commands. Every page also works without it.
"use strict";

const LEAST_PAUSE_MS = 5000;
// A page that is slow to make is asked for less often, so an open tab takes little of the server's time.
const PAUSE_PER_MS_TAKEN = 50;
const PATIENCE_MS = 20000;

const main = document.getElementById("main");
const stale = document.getElementById("stale");
const pause = document.getElementById("pause");
let timer;

// Changes only what differs, so that focus, typing and a screen reader's place survive.
function patch(old, fresh) {
  if (old.nodeName === "DETAILS" && fresh.nodeName === "DETAILS") fresh.open = old.open;
  if (old.isEqualNode(fresh)) return old;
  if (!(old instanceof Element) || old.nodeName !== fresh.nodeName) return fresh;
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);

  // Children are paired by their id, or else by their place among those of the same tag.
  const peers = Object.create(null);
  for (const node of old.childNodes) (peers[node.id || node.nodeName] ??= []).push(node);
  const children = [...fresh.childNodes].map((node) => {
    const peer = peers[node.id || node.nodeName]?.shift();
    return peer ? patch(peer, node) : node;
  });
  for (const child of [...old.childNodes]) if (!children.includes(child)) child.remove();
  children.forEach((child, place) => {
    if (old.childNodes[place] !== child) old.insertBefore(child, old.childNodes[place] ?? null);
  });
  return old;
}

function show(page) {
  const focused = document.activeElement;
  const top = (element) => element.getBoundingClientRect().top;
  const landmarks = [...main.querySelectorAll("[id]")].sort((a, b) => Math.abs(top(a)) - Math.abs(top(b)));
  const tops = landmarks.map(top);
  const scrolled = scrollY > 0;
  patch(main, page.getElementById("main"));
  document.title = page.title;
  const kept = landmarks.findIndex((element) => element.isConnected);
  if (scrolled && kept >= 0) scrollBy(0, top(landmarks[kept]) - tops[kept]);
  focused?.focus({ preventScroll: true });
}

function warn(cause) {
  const text = cause && `${cause} This page is from ${document.getElementById("as-of").textContent}.`;
  if (stale.textContent !== text) stale.textContent = text;
  stale.hidden = !cause;
}

function paused() {
  return pause.getAttribute("aria-pressed") === "true";
}

async function refresh() {
  clearTimeout(timer);
  if (document.hidden || paused()) return;
  const began = performance.now();
  let taken = 0;
  try {
    const answer = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE_MS) });
    if (answer.status === 401 || answer.status === 403) return location.reload();
    if (answer.ok) {
      const page = new DOMParser().parseFromString(await answer.text(), "text/html");
      taken = performance.now() - began;
      if (paused()) return;
      const selecting = !getSelection().isCollapsed && main.contains(getSelection().anchorNode);
      if (!selecting) show(page);
      warn(selecting ? "Not refreshed while text is selected." : "");
    } else {
      warn(`Tygel answered ${answer.status}.`);
    }
  } catch {
    warn("Tygel is not answering.");
  }
  clearTimeout(timer);
  timer = setTimeout(refresh, Math.max(LEAST_PAUSE_MS, taken * PAUSE_PER_MS_TAKEN));
}

if (pause) {
  pause.hidden = false;
  pause.addEventListener("click", () => {
    pause.setAttribute("aria-pressed", !paused());
    warn(paused() ? "Paused." : "");
    refresh();
  });
  document.addEventListener("visibilitychange", refresh);
  timer = setTimeout(refresh, LEAST_PAUSE_MS);
}

document.addEventListener("click", async ({ target }) => {
  if (!target.matches("[data-copy]")) return;
  const command = target.previousElementSibling;
  // Browsers offer the clipboard only over HTTPS and on loopback.
  if (!navigator.clipboard) return getSelection().selectAllChildren(command);
  await navigator.clipboard.writeText(command.textContent);
  target.textContent = "Copied";
});
