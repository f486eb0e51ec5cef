"use strict";

// Users' text only ever goes in as text nodes.
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

class Viewer {
  constructor(root) {
    this.root = root;
    this.data = JSON.parse(this.part("script").textContent);
    this.read = new Set(this.data.read.map((pair) => pair.join("\n")));
    this.total = this.data.rows.findLast((row) => row.label).label;
    this.part(".panel").hidden = false;
    this.part("input").addEventListener("input", (event) => this.show(+event.target.value, true));
    root.addEventListener("click", ({ target }) => {
      chosen = this;
      const clicked = target.closest("[data-row]");
      if (clicked) this.show(+clicked.dataset.row, false);
      else if (target.dataset.go) this.go(target.dataset.go);
    });
    this.show(this.data.focus, false);
  }

  part(selector) {
    return this.root.querySelector(selector);
  }

  go(where) {
    const { rows, loop } = this.data;
    const last = rows.length - 1;
    const next = this.at < last ? this.at + 1 : (loop ?? last);
    this.show({ first: 0, back: Math.max(this.at - 1, 0), here: this.at, next, last }[where], true);
  }

  show(at, follow) {
    this.at = at;
    const row = this.data.rows[at];
    for (const each of this.root.querySelectorAll(".now")) each.classList.remove("now");
    const now = `[data-row="${at}"], [data-sent="${at}"], [data-taken="${at}"]`;
    for (const each of this.root.querySelectorAll(now)) each.classList.add("now");
    this.part("input").value = at;
    const position = `${this.data.noun} ${row.label} of ${this.total}`;
    this.part(".position").textContent = row.kind === "end" ? "The end" : position;
    this.showStep(row);
    this.showState(row);
    this.showSource(row);
    if (follow) this.part(".backdrop.now").scrollIntoView({ block: "nearest" });
  }

  showStep(row) {
    const details = [...row.details, ...(row.isCause ? [] : ["(not a cause of the failure)"])];
    const lines = details.map((text) => make("div", "", text));
    this.part(".step").replaceChildren(make("b", "", row.headline), ...lines);
  }

  // Each owner's fields after this row, with the old values of those that it changed.
  state() {
    const owners = new Map(this.data.lanes.map((lane) => [lane, new Map()]));
    this.data.rows.slice(0, this.at + 1).forEach((row, at) => {
      for (const [owner, name, value] of row.edits) {
        if (!owners.has(owner)) owners.set(owner, new Map());
        const old = owners.get(owner).get(name)?.value;
        const isChanged = at === this.at && row.kind !== "start";
        owners.get(owner).set(name, { value, old, isChanged });
      }
    });
    return owners;
  }

  showState(row) {
    const line = (style, owner, cells) =>
      make("tr", style, make("th", "", owner), make("td", "", ...cells));
    const lines = [...this.state()].filter(([, fields]) => fields.size).map(([owner, fields]) => {
      const shown = [...fields].filter(([, field]) => field.value !== null || field.isChanged);
      const cells = shown.map(([name, field]) => this.field(owner, name, field));
      return line(row.lanes.includes(owner) ? "acts" : "", owner, cells);
    });
    const messages = this.inFlight();
    if (messages.length) lines.push(line("messages", "in flight", messages));
    const box = this.part(".state");
    box.replaceChildren(make("table", "", ...lines));
    box.previousElementSibling.hidden = !lines.length;
    box.scrollTop = (box.querySelector(".acts")?.offsetTop ?? 0) - 40;
  }

  // One line for a message that one step sent to several nodes.
  inFlight() {
    const lines = new Map();
    for (const [text, to, sent, until] of this.data.messages) {
      if (sent > this.at || (until !== null && until <= this.at)) continue;
      const key = `${sent} ${text}`;
      if (lines.has(key)) lines.get(key).append(`, ${to}`);
      else lines.set(key, make("div", sent === this.at ? "changed" : "", `${text} to ${to}`));
    }
    return [...lines.values()];
  }

  field(owner, name, { value, old, isChanged }) {
    const isRead = this.read.has(`${owner}\n${name}`);
    const style = `field${isChanged ? " changed" : ""}${isRead ? " read" : ""}`;
    const before = isChanged && old ? [make("del", "", old), " "] : [];
    return make("span", style, make("i", "", `${name}=`), ...before, value ?? "");
  }

  showSource(row) {
    const listings = row.code.map(([index, ran]) => ({ ...this.data.listings[index], ran }));
    const parts = listings.map(({ name, location, first, lines, isBug, ran }) => {
      const text = lines.map((line, at) => {
        const element = make("div", ran.includes(first + at) ? "ran" : "", line);
        element.dataset.number = first === null ? "" : first + at;
        return element;
      });
      const title = make("h4", "", `${name} `, make("span", "", location));
      return make("div", isBug ? "bug" : "", title, make("pre", "", ...text));
    });
    this.part(".source").replaceChildren(...parts);
    this.part(".about-source").hidden = !parts.length;
  }

  visibleHeight() {
    const { top, bottom } = this.root.getBoundingClientRect();
    return this.root.closest("details:not([open])") ? -Infinity : Math.min(bottom, innerHeight) - Math.max(top, 0);
  }
}

let chosen = null;
const viewers = [...document.querySelectorAll(".viewer")].map((root) => new Viewer(root));
const KEYS = { ArrowRight: "next", ArrowLeft: "back", j: "next", k: "back", Home: "first", End: "last" };

addEventListener("beforeprint", () => {
  for (const each of document.querySelectorAll("details")) each.open = true;
});

// Keys go to the diagram that was last used while it is in sight, or else to the one most in sight.
document.addEventListener("keydown", (event) => {
  if (!Object.hasOwn(KEYS, event.key) || event.altKey || event.ctrlKey || event.metaKey) return;
  if (event.target.matches("input:not([type=range], [type=file]), select")) return;
  const open = viewers.filter((each) => each.visibleHeight() > -Infinity);
  if (!open.length) return;
  if (!(chosen?.visibleHeight() > 0)) {
    chosen = open.reduce((a, b) => (b.visibleHeight() > a.visibleHeight() ? b : a));
  }
  event.preventDefault();
  chosen.go(KEYS[event.key]);
});
