"use strict";
// Filters, ticks and the enlarged view. Python wrote each line of the file that is saved.

const all = (root, selector) => [...root.querySelectorAll(selector)];
const numeral = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${numeral(number)} ${noun}${number === 1 ? "" : "s"}`;

function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** A case or a sample. */
class Card {
  constructor(element) {
    this.element = element;
    this.group = element.closest(".group");
    this.figures = all(element, "figure");
    this.tick = element.querySelector(".tick");
    this.lines = JSON.parse(element.dataset.lines ?? "[]");
    this.chosen = 0; // Which of the figures goes.
    const texts = (root, selector) => all(root, selector).map((one) => one.textContent);
    this.facets = {
      rule: this.group ? texts(this.group.firstElementChild, ".rule") : [],
      split: texts(element, ".split"),
      class: texts(element, ".class"),
    };
    all(element, ".picture").forEach((picture, index) => {
      picture.setAttribute("role", "button");
      picture.setAttribute("aria-label", `Enlarge ${picture.title}`);
      picture.tabIndex = index ? -1 : 0;
    });
  }

  get isTicked() {
    return Boolean(this.tick?.checked);
  }

  get isShown() {
    return !this.element.hidden && (this.group?.open ?? true);
  }

  get record() {
    return this.figures[this.chosen].dataset.record;
  }

  swap() {
    this.chosen = (this.chosen + 1) % this.lines.length;
    const name = this.figures[this.chosen].querySelector(".name").textContent;
    this.tick.setAttribute("aria-label", `Leave out ${name}`);
  }

  /** A record goes if any ticked case names it, whatever this case says. */
  showFates(going) {
    this.element.classList.toggle("ticked", this.isTicked);
    this.figures.forEach((one, index) => {
      const [goes, isChosen] = [going.has(one.dataset.record), index === this.chosen];
      let fate = isChosen ? "Goes if ticked" : "Stays";
      if (goes) fate = isChosen && this.isTicked ? "Goes" : "Goes by another tick";
      one.classList.toggle("goes", goes);
      write(one.querySelector(".fate"), fate);
    });
  }
}

/** The filters and buttons above one dataset's cases. */
class Toolbar {
  constructor(element, cases) {
    Object.assign(this, { element, cases, isSaved: true });
    this.tickable = cases.filter((card) => card.tick);
    this.filters = all(element, "select");
    [this.tickAll, this.saver] = all(element, "button");
    for (const select of this.filters) {
      const values = new Set(cases.flatMap((card) => card.facets[select.name]));
      const sorted = [...values].sort(new Intl.Collator("en", { numeric: true }).compare);
      select.append(...sorted.map((value) => new Option(value, value)));
      select.hidden = !values.size;
      select.addEventListener("change", () => this.filter());
    }
    this.tickAll.addEventListener("click", () => this.tickShown());
    this.saver.addEventListener("click", () => this.save());
    addEventListener("beforeunload", (event) => this.isSaved || event.preventDefault());
    this.update();
  }

  get ticked() {
    return this.tickable.filter((card) => card.isTicked);
  }

  get shown() {
    return this.tickable.filter((card) => card.isShown);
  }

  filter() {
    const chosen = this.filters.filter((select) => select.value);
    for (const { element, facets } of this.cases) {
      element.hidden = !chosen.every((select) => facets[select.name].includes(select.value));
    }
    for (const group of all(this.element.parentNode, ".group")) {
      group.hidden = chosen.length > 0 && !group.querySelector("li:not([hidden])");
    }
    this.update();
    // The list may have become shorter than the distance scrolled.
    const section = this.element.parentNode;
    if (section.getBoundingClientRect().top < 0) section.scrollIntoView();
  }

  clearFilters() {
    for (const select of this.filters) select.value = "";
    this.filter();
  }

  tickShown() {
    const tick = !this.shown.every((card) => card.isTicked);
    for (const card of this.shown) card.tick.checked = tick;
    this.changed();
  }

  changed() {
    this.isSaved = !this.ticked.length;
    this.update();
  }

  update() {
    const { ticked, shown } = this;
    const going = new Set(ticked.map((card) => card.record));
    for (const card of this.tickable) card.showFates(going);
    const isAll = shown.length && shown.every((card) => card.isTicked);
    write(this.tickAll, `${isAll ? "Untick" : "Tick"} all ${numeral(shown.length)} shown`);
    write(this.saver, `Save ${numeral(ticked.length)} ticked`);
    this.tickAll.disabled = !shown.length;
    this.saver.disabled = !ticked.length;

    const visible = this.cases.filter((card) => card.isShown).length;
    const hidden = ticked.filter((card) => !card.isShown).length;
    const sentences = [
      `Showing ${numeral(visible)} of ${counted(this.cases.length, "case")}.`,
      going.size ? `${counted(going.size, "record")} will go.` : "",
      hidden ? `The file includes ${counted(hidden, "ticked case")} not shown.` : "",
      going.size && this.isSaved ? "Saved." : "",
    ];
    write(this.element.querySelector(".status"), sentences.filter(Boolean).join(" "));
  }

  save() {
    const lines = this.ticked.map((card) => card.lines[card.chosen]);
    const mark = lines.some(([, needsMark]) => needsMark) ? "\ufeff" : "";
    const parts = [mark, JSON.parse(this.saver.dataset.header), ...lines.map(([text]) => text)];
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob(parts, { type: "text/csv" }));
    link.download = "ticked.csv";
    link.click();
    this.isSaved = true;
    this.update();
  }

  focus() {
    [this.saver, this.tickAll, ...this.filters].find((one) => !one.disabled).focus();
  }
}

/** One dataset: its cards, the enlarged view, and the keys. */
class Review {
  constructor(article) {
    this.cards = new Map(all(article, ".cards > li").map((one) => [one, new Card(one)]));
    this.dialog = article.querySelector("dialog");
    this.enlarged = null;
    const cases = [...this.cards.values()].filter((card) => card.group);
    this.toolbar = cases.length ? new Toolbar(article.querySelector(".toolbar"), cases) : null;
    article.addEventListener("click", (event) => this.clicked(event.target));
    article.addEventListener("keydown", (event) => this.pressed(event));
    article.addEventListener("toggle", () => this.toolbar?.update(), true);
    this.dialog.addEventListener("close", () => focusOn(this.enlarged.element));
  }

  cardAt(target) {
    return this.dialog.open ? this.enlarged : this.cards.get(target.closest(".card"));
  }

  /** The cases that are shown, or the samples. */
  around(card) {
    const isAlike = (one) => one.figures.length && !one.group === !card.group;
    return [...this.cards.values()].filter((one) => one.isShown && isAlike(one));
  }

  clicked(target) {
    const card = this.cardAt(target);
    if (target.closest("nav a")) this.toolbar?.clearFilters();
    else if (target.matches("dialog, .close")) this.dialog.close();
    else if (target.matches(".previous, .next")) this.step(card, target.matches(".next") ? 1 : -1);
    else if (target.matches(".cards .picture")) this.enlarge(card);
    else if (target.matches(".swap")) this.change(card, () => card.swap());
    else if (target.matches(".tick")) this.change(card, () => (card.tick.checked = target.checked));
  }

  pressed(event) {
    const { target } = event;
    const card = this.cardAt(target);
    if (!card || event.ctrlKey || event.metaKey || event.altKey) return;
    const key = event.key.toLowerCase();
    const isListed = !this.dialog.open;
    const opens = key === "enter" ? ".picture, .tick" : key === " " ? ".picture" : null;
    if (key === "arrowright" || key === "arrowleft") this.step(card, key === "arrowright" ? 1 : -1);
    else if (key === "s" && card.lines.length > 1) this.change(card, () => card.swap());
    else if (isListed && opens && target.matches(opens)) this.enlarge(card);
    else if (isListed && key === "escape" && card.group) this.toolbar.focus();
    else return;
    event.preventDefault();
  }

  change(card, action) {
    action();
    this.toolbar.changed();
    if (this.dialog.open) this.enlarge(card);
  }

  step(card, distance) {
    const cards = this.around(card);
    const next = cards[cards.indexOf(card) + distance];
    if (next && this.dialog.open) this.enlarge(next);
    else if (next) focusOn(next.element);
  }

  /** The view holds a copy of the card, which is made again after each change. */
  enlarge(card) {
    const { dialog } = this;
    const copy = card.element.cloneNode(true);
    for (const picture of all(copy, ".picture")) {
      picture.setAttribute("role", "img");
      picture.removeAttribute("aria-label");
      picture.removeAttribute("tabindex");
      write(picture.parentNode.querySelector(".name"), picture.title); // The list shortens it.
    }
    const cards = this.around(card);
    const position = `${numeral(cards.indexOf(card) + 1)} of ${numeral(cards.length)}`;
    write(dialog.querySelector(".position"), `${card.facets.rule[0] ?? "Sample"} · ${position}`);
    const focused = dialog.contains(document.activeElement) ? document.activeElement : null;
    dialog.querySelector(".view").replaceChildren(copy);
    this.enlarged = card;
    if (!dialog.open) dialog.showModal();
    const same = focused && dialog.querySelector(`[class="${focused.className}"]`);
    const next = same ?? copy.querySelector(".tick") ?? dialog.querySelector(".close");
    next.focus({ preventScroll: true });
  }
}

function focusOn(element) {
  element.scrollIntoView({ block: "nearest" });
  const control = element.querySelector(".tick") ?? element.querySelector(".picture");
  control.focus({ preventScroll: true });
}

all(document, "article").forEach((article) => new Review(article));
document.documentElement.classList.add("scripted");
