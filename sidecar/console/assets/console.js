// The operator's page. What the sidecar sends is only ever put in as text: an agent can write some of it.

const REFRESH_MS = 5000;

const HARNESSES = new Map([
  ["claude_code_cli", "Claude Code (terminal)"],
  ["claude_code_desktop", "Claude Code (desktop app)"],
  ["codex_cli", "Codex (terminal)"],
  ["codex_desktop", "Codex (desktop app)"],
]);

const byId = (id) => document.getElementById(id);
const all = (selector) => document.querySelectorAll(selector);
const harnessName = (id) => HARNESSES.get(id) ?? id;
const chosenMode = () => byId("guardrail").elements.mode;

/** The settings as the sidecar last gave them. */
let settings;
let lastInLine = Promise.resolve();

/** Runs requests about the settings one at a time, so that an older answer never replaces a newer one. */
function inTurn(task) {
  const result = lastInLine.then(task);
  lastInLine = result.catch(() => {});
  return result;
}

/** Gives the answer's JSON, or throws an error whose message is fit to show. */
async function call(method, path, body) {
  const content = body && { headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path, { method, cache: "no-store", ...content }).catch(() => {
    throw new Error("Purser is not answering. Check that the agent is running in Pearl.");
  });
  const answer = await response.json().catch(() => null);
  if (response.ok && answer) return answer;
  const detail = Array.isArray(answer?.detail) ? answer.detail.map(({ msg }) => msg).join("; ") : answer?.detail;
  throw new Error(sentence(detail || `Purser answered with status ${response.status}`));
}

function sentence(text) {
  return text[0].toUpperCase() + text.slice(1) + (/[.!?]$/.test(text) ? "" : ".");
}

/** Leaves unchanged text alone, or each refresh would drop a selection and make a screen reader repeat itself. */
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function report(id, text = "", tone = "") {
  setText(byId(id), text);
  byId(id).dataset.tone = tone;
}

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

/** Runs `task` once at a time. The button is not `disabled`, which would take the keyboard's focus from it. */
async function whileBusy(button, outcomeId, task) {
  if (button.ariaDisabled === "true") return;
  button.ariaDisabled = "true";
  try {
    report(outcomeId, await task(), "good");
  } catch (error) {
    report(outcomeId, error.message, "bad");
  } finally {
    button.ariaDisabled = null;
  }
}

function showOverview({ address, has_limits, frozen, pending, operator_command }) {
  setText(byId("address"), address);
  for (const part of all("[data-limits]")) part.hidden = part.dataset.limits !== String(has_limits);
  for (const code of all("[data-command]")) setText(code, `${operator_command} ${code.dataset.command}`);
  byId("frozen").hidden = frozen === null;
  setText(byId("frozen-reason"), frozen ?? "");
  byId("pending").hidden = pending === 0;
  setText(byId("pending-count"), `${pending} ${pending === 1 ? "payment is" : "payments are"} waiting for you.`);
}

/** Touches only what changed, so that a choice the operator is still making stays as it is. */
function showSettings(next) {
  const previous = settings;
  settings = next;
  const { mode, whitelist } = next.protected;
  if (mode !== previous?.protected.mode) {
    for (const badge of all("[data-mode]")) badge.hidden = badge.dataset.mode !== mode;
    report("guardrail-outcome");
    chooseMode(mode);
  }
  if (JSON.stringify(whitelist) !== JSON.stringify(previous?.protected.whitelist)) showWhitelist(whitelist);
  if (next.harness !== previous?.harness) byId("harness").value = next.harness;
}

function showWhitelist(whitelist) {
  const rows = Object.entries(whitelist)
    .filter(([, addresses]) => addresses.length > 0)
    .flatMap(([chain, addresses]) => [
      element("dt", chain),
      ...addresses.map((address) => element("dd", element("code", address))),
    ]);
  byId("whitelist").replaceChildren(...rows);
  byId("whitelist-empty").hidden = rows.length > 0;
}

/** Selects a mode, and asks for the password unless it is the one in force. */
function chooseMode(mode) {
  const hadFocus = byId("confirm").contains(document.activeElement);
  chosenMode().value = mode;
  byId("password").value = "";
  byId("confirm").hidden = mode === settings.protected.mode;
  setText(byId("switch"), `Switch to ${mode}`);
  if (hadFocus) byId("guardrail").querySelector(":checked").focus();
}

async function switchMode() {
  const patch = { password: byId("password").value, protected: { mode: chosenMode().value } };
  byId("password").value = "";
  byId("password").focus();
  report("guardrail-outcome", "Checking the password…");
  await inTurn(async () => showSettings(await call("PATCH", "/settings", patch)));
  return `The guardrail is now ${settings.protected.mode}.`;
}

async function saveHarness() {
  const harness = byId("harness").value;
  try {
    await inTurn(async () => showSettings(await call("PATCH", "/settings", { harness })));
    report("session-outcome", `Sessions will open in ${harnessName(harness)}.`, "good");
  } catch (error) {
    byId("harness").value = settings.harness;
    report("session-outcome", `Not saved. ${error.message}`, "bad");
  }
}

async function openSession() {
  report("session-outcome", "Opening…");
  // The request names no harness, so that the others are tried. A choice just made must be saved first.
  await lastInLine;
  const { launched, harness, requested, error } = await call("POST", "/session");
  if (!launched) throw new Error(`No session opened. ${sentence(error || "no harness could be started")}`);
  if (harness === requested) return `Opened in ${harnessName(harness)}.`;
  return `${harnessName(requested)} did not open, so the session is in ${harnessName(harness)}.`;
}

async function refresh() {
  try {
    await inTurn(async () => {
      const [overview, next] = await Promise.all([call("GET", "/overview"), call("GET", "/settings")]);
      showOverview(overview);
      showSettings(next);
    });
    byId("main").hidden = false;
    setText(byId("connection"), "");
  } catch (error) {
    setText(byId("connection"), error.message);
  }
  setTimeout(refresh, REFRESH_MS);
}

byId("harness").append(...Array.from(HARNESSES, ([id, name]) => new Option(name, id)));
byId("harness").addEventListener("change", saveHarness);
byId("open").addEventListener("click", () => whileBusy(byId("open"), "session-outcome", openSession));

for (const radio of chosenMode()) {
  radio.addEventListener("change", () => {
    report("guardrail-outcome");
    chooseMode(radio.value);
  });
}
byId("cancel").addEventListener("click", () => {
  report("guardrail-outcome");
  chooseMode(settings.protected.mode);
});
byId("guardrail").addEventListener("submit", (event) => {
  event.preventDefault();
  whileBusy(byId("switch"), "guardrail-outcome", switchMode);
});

refresh();
