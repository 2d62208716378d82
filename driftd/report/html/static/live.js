// Keeps the served page current. It is changed in place, so that focus, typing and open lists survive.
const ASK_EVERY = 5000;
const PATIENCE = 10000;
const UNITS = [["day", 86400, 2], ["hour", 3600, 2], ["minute", 60, 1], ["second", 1, 0]];

// Ages are worded as in times.py.
function age(milliseconds) {
  const seconds = Math.max(0, milliseconds / 1000);
  const [unit, length] = UNITS.find(([, length, least]) => seconds >= length * least);
  const count = Math.floor(seconds / length);
  return `${count.toLocaleString("en-US")} ${unit}${count === 1 ? "" : "s"}`;
}

function patch(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const kind = (node) => `${node.nodeName}#${node.id || node.classList?.[0]}`;
  const spare = new Map([...old.childNodes].map((node) => [kind(node), []]));
  for (const node of old.childNodes) spare.get(kind(node)).push(node);
  const children = [...fresh.childNodes].map((node) => {
    const twin = spare.get(kind(node))?.shift();
    if (twin) patch(twin, node);
    return twin ?? node;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  // Moving an element would also end a selection in it, so the text between elements makes way instead.
  let next = old.firstChild;
  for (const node of children) {
    while (next && next !== node && next.nodeType === Node.TEXT_NODE) {
      const text = next;
      next = next.nextSibling;
      text.remove();
    }
    if (node === next) next = next.nextSibling;
    else old.insertBefore(node, next);
  }
}

// What the reader sees stays where it is. While the top of the list is in view, that is the list and not its cards.
function keepingPlace(change) {
  const marks = [...document.querySelectorAll(".finding, #findings > :is(.heading, form), section:not(#findings)")]
    .map((element) => [element, element.getBoundingClientRect()])
    .filter(([, box]) => scrollY > 0 && box.bottom > 0)
    .sort(([, one], [, other]) => one.top - other.top);
  const choices = [...document.querySelectorAll("select")].map((select) => [select, select.value]);
  const focused = document.activeElement;
  change();
  // An element loses its focus when it is moved.
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
  for (const [select, value] of choices) {
    if ([...select.options].some((option) => option.value === value)) select.value = value;
  }
  const [element, box] = marks.find(([element]) => element.isConnected) ?? [];
  if (element) scrollBy(0, element.getBoundingClientRect().top - box.top);
}

function follow() {
  const warning = document.getElementById("unreachable");
  let { edition, newest } = document.body.dataset;
  // The daemon announces the critical findings that are newer than this.
  let seen = newest;
  let { title } = document;
  // Ages go by the daemon's clock, since the reader's may be wrong.
  const skewOf = (page) => Date.parse(page.body.dataset.now) - Date.now();
  let skew = skewOf(document);
  let heard = new Date(Date.now() + skew);
  let isAsking = false;

  async function get(address) {
    const reply = await fetch(address, { signal: AbortSignal.timeout(PATIENCE) });
    if (!reply.ok) throw new Error(reply.statusText);
    return reply.text();
  }

  async function renew() {
    const query = new URLSearchParams(location.search);
    query.set("seen", seen);
    const page = new DOMParser().parseFromString(await get(`${location.pathname}?${query}`), "text/html");
    if (!page.body.dataset.edition) throw new Error("A proxy or sign-in page answered.");
    // After an upgrade, the new markup needs its own style and script.
    const policy = (each) => each.querySelector("meta[http-equiv]").content;
    if (policy(page) !== policy(document)) return location.reload();
    ({ edition, newest } = page.body.dataset);
    [title, skew] = [page.title, skewOf(page)];
    keepingPlace(() => {
      for (const part of ["#doubts", ".masthead", "main", "footer"]) {
        patch(document.querySelector(part), page.querySelector(part));
      }
    });
  }

  async function ask() {
    if (isAsking) return;
    isAsking = true;
    let problem = "";
    try {
      if ((await get("edition")).trim() !== edition) await renew();
      heard = new Date(Date.now() + skew);
    } catch {
      const time = heard.toISOString().slice(0, 19).replace("T", " ");
      problem = `Cannot reach driftd. This is what it said at ${time} UTC. Still trying.`;
    }
    isAsking = false;
    if (warning.textContent !== problem) keepingPlace(() => Object.assign(warning, { textContent: problem, hidden: !problem }));
    document.body.classList.toggle("unreachable", Boolean(problem));
    document.title = problem ? "driftd: Cannot reach the daemon." : title;
  }

  function tick() {
    for (const time of document.querySelectorAll(".elapsed")) {
      const text = age(Date.now() + skew - Date.parse(time.dateTime));
      if (time.textContent !== text) time.textContent = text;
    }
  }

  document.addEventListener("click", ({ target }) => {
    if (target.id !== "dismiss") return;
    seen = newest;
    keepingPlace(() => target.parentElement.remove());
  });
  setInterval(ask, ASK_EVERY);
  setInterval(tick, 1000);
  document.addEventListener("visibilitychange", () => document.hidden || ask());
  // The Back button can restore a cached page, whose form still has the choices that led away from it.
  addEventListener("pageshow", ({ persisted }) => persisted && document.forms.filters?.reset());
}

if (document.body.dataset.edition) follow();
