// Keeps a page current, and asks before an action. Markup comes only from the server's templates.

const $ = (selector) => document.querySelector(selector);

// morph makes a node's children those of another. What has not changed is not touched,
// so a selection, the focus and a half-typed search outlast an update.
function morph(old, fresh) {
  const staying = new Set([...fresh.children].map(({ id }) => id));
  for (const child of [...old.children]) if (child.id && !staying.has(child.id)) child.remove();
  let at = old.firstChild;
  for (const node of [...fresh.childNodes]) {
    if (!at || at.nodeName !== node.nodeName || at.id !== node.id) {
      const moved = node.id && old.querySelector(`:scope > #${CSS.escape(node.id)}`);
      at = old.insertBefore(moved || node, at);
    }
    if (at.nodeType !== Node.ELEMENT_NODE) {
      if (at.data !== node.data) at.data = node.data;
    } else if (!at.isEqualNode(node)) {
      for (const name of at.getAttributeNames()) if (!node.hasAttribute(name)) at.removeAttribute(name);
      for (const { name, value } of node.attributes) if (at.getAttribute(name) !== value) at.setAttribute(name, value);
      morph(at, node);
    }
    at = at.nextSibling;
  }
  while (at) {
    const next = at.nextSibling;
    at.remove();
    at = next;
  }
}

const relative = new Intl.RelativeTimeFormat("en", { style: "narrow" });
const units = [["day", 86400], ["hour", 3600], ["minute", 60], ["second", 1]];

function tellTimes(within) {
  for (const time of within.querySelectorAll("time")) {
    const date = new Date(time.dateTime);
    const seconds = (date - Date.now()) / 1000;
    const [unit, length] = units.find(([, length]) => Math.abs(seconds) >= length) ?? [];
    const text = unit ? relative.format(Math.trunc(seconds / length), unit) : "now";
    if (time.textContent !== text) time.textContent = text;
    time.title = date.toLocaleString();
  }
}

// A log follows its end, unless the reader has scrolled away from there.
function keepingLogAtEnd(change) {
  const before = $("[role=log]");
  const away = before && before.scrollHeight - before.scrollTop - before.clientHeight > 20;
  change();
  const log = $("[role=log]");
  if (log && !(away && log === before)) log.scrollTop = log.scrollHeight;
}

function showTrouble(text) {
  $("#trouble").textContent = text;
  $("#pulse").hidden = text !== "";
}

function show({ title, main, trouble }) {
  showTrouble(trouble);
  if (!main) return;
  document.title = `${title} · agentsctl`;
  const fresh = document.createElement("template");
  fresh.innerHTML = main;
  tellTimes(fresh.content);
  keepingLogAtEnd(() => morph($("main"), fresh.content));
}

const gone = "The dashboard's server has gone. Run `agentsctl ui` again, and open its new link.";
let source;

// A browser has six connections to a host, so a hidden tab gives its own up.
function listen() {
  source?.close();
  if (document.hidden || !("live" in document.body.dataset)) return;
  source = new EventSource(location.href);
  source.onmessage = (event) => show(JSON.parse(event.data));
  source.onerror = () => showTrouble(gone);
}

const dialog = $("dialog");
let asking;

// act sends an action, and shows its question or its error. Closing the dialog ends only the waiting.
async function act(action) {
  asking = new AbortController();
  const { signal } = asking;
  Object.assign($("#agree"), { textContent: action.verb, hidden: false, disabled: true, onclick: () => act({ ...action, text: $("#text").value, agreed: "yes" }) });
  Object.assign($("#question"), { textContent: action.agreed ? "Working…" : "Looking…", className: "" });
  const { question, error } = await fetch("act", { method: "POST", body: new URLSearchParams(action), signal })
    .then((reply) => reply.json())
    .catch(() => ({ error: gone }));
  if (signal.aborted) return;
  if (!question && !error) {
    dialog.close();
    return listen(); // For the result at once.
  }
  Object.assign($("#question"), { textContent: question || error, className: error ? "notice bad" : "" });
  Object.assign($("#agree"), { disabled: false, hidden: Boolean(error) && !action.asks });
}

document.addEventListener("click", ({ target }) => {
  const action = target.closest("[data-verb]")?.dataset;
  if (!action) return;
  $("#asking").textContent = `${action.verb} ${action.id}?`;
  Object.assign($("#text"), { value: "", hidden: !action.asks, placeholder: action.asks, ariaLabel: action.asks });
  dialog.showModal();
  $("#text").focus();
  act({ ...action });
});
dialog.addEventListener("close", () => dialog.open || asking.abort());
document.addEventListener("visibilitychange", listen);
addEventListener("pagehide", () => source?.close());
addEventListener("pageshow", ({ persisted }) => persisted && listen());

tellTimes(document);
setInterval(() => tellTimes(document), 1000);
$("[role=log]")?.scrollTo(0, Number.MAX_SAFE_INTEGER);
listen();
