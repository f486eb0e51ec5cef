// Follows page.js on the page of `checker explore`. The server has the session, and sends its parts as HTML.
const byId = (id) => document.getElementById(id);
const token = new URLSearchParams(location.search).get("token");
const MOST_UPLOAD = 20e6;
const shown = { version: -1, at: 0 }; // what the steps and properties on the page belong to
const folds = new Map(); // whether the user wants a group of steps or an explanation open, by its name
let queue = Promise.resolve();
let waiting = 0;
let isLookQueued = false;

class LiveViewer extends Viewer {
  get step() {
    return +this.data.rows[this.at].label;
  }

  showStepNumber(number) {
    this.show(Math.max(number - this.data.rows[0].label, 0), true);
  }

  show(at, follow) {
    super.show(at, follow);
    this.root.querySelectorAll(".sheet .row").forEach((row, index) => row.classList.toggle("later", index > at));
    for (const arrow of this.root.querySelectorAll(".arrow")) arrow.classList.toggle("later", arrow.dataset.sent > at);
    this.revealActor();
    if (viewers[0] === this && this.step !== shown.at) look();
  }

  // Here the whole panel scrolls, under its controls.
  revealActor() {
    const [panel, row] = [this.part(".panel"), this.part(".state .acts")];
    if (!row) return;
    const below = row.getBoundingClientRect().bottom - panel.getBoundingClientRect().bottom;
    const above = this.part(".controls").getBoundingClientRect().bottom - row.getBoundingClientRect().top;
    panel.scrollTop += above > 0 ? -above : Math.max(below + 4, 0);
  }
}

function complain(text) {
  byId("trouble").textContent = text;
  byId("trouble").hidden = !text;
}

async function post(route, body = {}) {
  const options = { method: "POST", headers: { Authorization: `Bearer ${token}` }, body: JSON.stringify(body) };
  const response = await fetch(`/${route}`, options).catch(() => {
    clearInterval(polling);
    throw new Error("The server does not answer. Run checker explore again, and open the address that it prints.");
  });
  if (response.status === 403) clearInterval(polling); // another server has the port now
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

// Requests go one at a time, so that their answers come in order.
function enqueue(work, isQuiet = false) {
  waiting += 1;
  if (!isQuiet) document.body.ariaBusy = true;
  queue = queue.then(work).catch((error) => complain(error.message)).finally(() => {
    waiting -= 1;
    if (!waiting) document.body.ariaBusy = false;
  });
  return queue;
}

async function ask(route, request) {
  const answer = await post(route, { filter: byId("filter").value, ...request });
  if (!answer.parts) return;
  complain("");
  Object.assign(shown, { version: answer.version, at: answer.at });
  const scrolled = document.querySelector(".picture")?.scrollTop;
  const hadFocus = document.activeElement.matches("#steps :focus-visible");
  for (const [id, html] of Object.entries(answer.parts)) byId(id).innerHTML = html;
  for (const group of document.querySelectorAll("details")) group.open = folds.get(group.dataset.name) ?? group.open;
  if (hadFocus) document.querySelector(".choice")?.focus({ preventScroll: true });
  if (answer.parts.run) {
    document.querySelector(".picture").scrollTop = scrolled;
    chosen = viewers[0] = new LiveViewer(document.querySelector(".viewer"));
    chosen.showStepNumber(answer.at);
  } else if (viewers[0].step !== shown.at) look();
}

// A click is about what was on the page at that moment, whatever comes before it in the queue.
function act(route, more) {
  const request = { ...shown, ...more };
  return enqueue(() => ask(route, request));
}

function look() {
  if (isLookQueued) return;
  isLookQueued = true;
  enqueue(() => {
    isLookQueued = false;
    return ask("look", { version: shown.version, at: viewers[0]?.step });
  });
}

async function find(name) {
  if (!byId("seconds").reportValidity()) return;
  const showSearching = (isOn) => {
    document.body.classList.toggle("searching", isOn);
    [byId("find").hidden, byId("stop").hidden] = [isOn, !isOn];
  };
  showSearching(true);
  await act("find", { name, seconds: +byId("seconds").value });
  showSearching(false);
}

async function save() {
  const { name, text } = await post("save");
  const link = Object.assign(make("a", ""), { download: name, href: URL.createObjectURL(new Blob([text])) });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60e3);
}

function base64(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",")[1] ?? "");
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}

async function openFiles(files) {
  if (files.reduce((sum, file) => sum + file.size, 0) > MOST_UPLOAD) {
    throw new Error(`The page opens at most ${MOST_UPLOAD / 1e6} MB. Use --from for a larger trace.`);
  }
  const pairs = await Promise.all(files.map(async (file) => [file.name, await base64(file)]));
  await ask("open", { ...shown, files: Object.fromEntries(pairs) });
}

document.addEventListener("click", ({ target }) => {
  const { route, index, name } = target.closest("[data-route]")?.dataset ?? {};
  if (route === "find") find(name);
  else if (route) act(route, { index: +index });
  else if (target.matches("summary")) folds.set(target.parentNode.dataset.name, !target.parentNode.open);
});
byId("branches").addEventListener("change", ({ target }) => act("switch", { index: +target.value }));
byId("filter").addEventListener("input", look);
byId("stop").addEventListener("click", () => post("stop").catch((error) => complain(error.message)));
byId("save").addEventListener("click", () => enqueue(save));
byId("open").addEventListener("click", () => byId("files").click());
byId("files").addEventListener("change", ({ target }) => {
  const files = [...target.files];
  target.value = ""; // or the same file could not be opened twice
  if (files.length) enqueue(() => openFiles(files));
});

// The server looks at the spec's files whenever it is asked anything.
const polling = setInterval(() => waiting || document.hidden || enqueue(() => ask("poll", shown), true), 500);
look();
