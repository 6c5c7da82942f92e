// The cases and the toolbar. All that they show follows from the rows.

const all = (root, selector) => [...root.querySelectorAll(selector)];
const numeral = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${numeral(number)} ${noun}${number === 1 ? "" : "s"}`;
const NONE = -1;

function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** A case or a sample. Its members are the records that it can leave out. */
class Card {
  constructor(element, topicOf) {
    Object.assign(this, JSON.parse(element.dataset.card), { element, topicOf });
    this.group = element.closest(".group");
    this.figures = all(element, "figure");
    this.tick = element.querySelector(".tick");
    this.topics = (this.members.length ? this.members : this.findings).map(topicOf);
    this.names = this.members.map((row) => nameKey(row.source));
    this.id = [...this.topics].sort()[0];
    this.facets.class = all(element, ".class").map((one) => one.textContent);
    element.tabIndex = -1; // A click anywhere in the card then gives it the keys.
    this.tick?.setAttribute(
      "aria-label",
      `Leave out ${this.names.length > 1 ? "the other copies" : this.names[0]}`,
    );
    all(element, ".picture").forEach((picture, index) => {
      picture.setAttribute("role", "button");
      picture.setAttribute("aria-label", `Enlarge ${picture.title}`);
      picture.tabIndex = index ? -1 : 0;
    });
  }

  get isShown() {
    return !this.element.hidden && (this.group?.open ?? true);
  }

  get isOpen() {
    return !this.isTicked && !this.isKept;
  }

  /** Works out the card's state from the rows about it. */
  read(rowsByTopic, stays) {
    const rows = this.topics.map((topic) => rowsByTopic.get(topic) ?? []);
    const answers = (row, finding) =>
      [finding.rule, ""].includes(row.rule) &&
      (nameKey(row.twin) === nameKey(finding.twin) ||
        (!nameKey(row.twin) && !finding.rule.endsWith("leakage")));
    this.rows = rows.flat();
    // Verify has matched a reviewed finding to the rows already, in more ways than this knows.
    const isAnswered = (finding) =>
      isKeep(finding)
        ? this.rows.length
        : rowsByTopic.get(this.topicOf(finding))?.some((row) => answers(row, finding));
    const unanswered = new Set(
      this.findings.filter((finding) => !isAnswered(finding)).map(this.topicOf),
    );
    this.drops = rows.map((some) => !some.every(isKeep));
    this.keeps = rows.map(
      (some, index) => some.length > 0 && !this.drops[index] && !unanswered.has(this.topics[index]),
    );
    const undecided = [...rows.keys()].filter((index) => !this.drops[index] && !this.keeps[index]);
    this.isTicked = this.drops.includes(true) && undecided.length < 2;
    this.isKept = !this.drops.includes(true) && this.findings.length > 0 && !unanswered.size;
    const chosen = this.names.indexOf(stays[this.id]);
    if (this.isTicked) this.stays = undecided[0] ?? this.drops.indexOf(false);
    else this.stays = this.id in stays ? chosen : this.proposed;
  }

  /** Returns the rows that leave out all but one. A copy that was kept on its own stays too. */
  dropping(stays = this.stays) {
    const twin = this.members[stays]?.source ?? "";
    const isSpared = (index) => this.keeps[index] && !this.isKept && stays !== NONE;
    return this.members.flatMap((member, index) => {
      const earlier = this.rows.filter((row) => this.topicOf(row) === this.topics[index]);
      if (index === stays) return this.isKept ? [] : earlier.filter(isKeep);
      return isSpared(index) ? earlier : [{ ...earlier[0], ...member, twin, decision: "drop" }];
    });
  }

  keeping() {
    const earlier = (finding) =>
      this.rows.find((row) => this.topicOf(row) === this.topicOf(finding));
    return this.findings.map((finding) => ({ ...earlier(finding), ...finding, decision: "keep" }));
  }

  /** A record goes if any row drops it, whatever this card says. */
  show(going) {
    const { element } = this;
    if (this.tick) this.tick.checked = this.isTicked;
    element.classList.toggle("ticked", this.isTicked);
    element.classList.toggle("kept", this.isKept);
    element.querySelector(".keep")?.setAttribute("aria-pressed", this.isKept);
    for (const button of all(element, ".stay")) {
      button.setAttribute("aria-pressed", !this.isKept && Number(button.value) === this.stays);
    }
    this.figures.slice(0, this.members.length).forEach((figure, index) => {
      const goes = going.has(this.names[index]);
      let fate =
        this.isKept || this.keeps[index] || index === this.stays ? "Stays" : "Goes if ticked";
      if (goes) fate = this.drops[index] ? "Goes" : "Goes by another tick";
      figure.classList.toggle("goes", goes);
      write(figure.querySelector(".fate"), fate);
    });
  }
}

/** One dataset's cards and decisions, with the filters and buttons above them. */
class Review {
  constructor(article) {
    this.settings = JSON.parse(article.dataset.review);
    Object.assign(this, { article, toolbar: article.querySelector(".toolbar"), notice: "" });
    const { copyRules } = this.settings;
    /** Rows on one topic answer the same question, so a new answer replaces them all. */
    this.topicOf = ({ rule, source, message }) =>
      nameKey(source)
        ? `${copyRules.includes(rule) ? "copy" : rule} ${nameKey(source)}`
        : `${rule}: ${nameKey(message)}`;
    this.cards = all(article, ".cards > li").map((element) => new Card(element, this.topicOf));
    this.cases = this.cards.filter((card) => card.group);
    this.decisions = new Decisions(this.settings, () => this.update());
    this.filters = all(this.toolbar, "select");
    for (const select of this.filters) {
      const values = new Set(this.cases.flatMap((card) => card.facets[select.name]));
      const sorted = [...values].sort(new Intl.Collator("en", { numeric: true }).compare);
      select.append(...sorted.map((value) => new Option(value, value)));
      select.hidden = !values.size;
      select.addEventListener("change", () => this.filter());
    }
    this.chooser = this.toolbar.querySelector("input");
    this.chooser.addEventListener("change", () => this.load(this.chooser.files[0]));
    article.addEventListener("toggle", () => this.update(), true);
    this.update();
  }

  get shown() {
    return this.cases.filter((card) => card.isShown);
  }

  get toTick() {
    return this.shown.filter((card) => card.tick && card.isOpen);
  }

  get toKeep() {
    return this.shown.filter((card) => card.findings.length && card.isOpen);
  }

  /** Replaces the rows about some cards by what `rowsOf` returns for each. */
  decide(cards, rowsOf, stays = {}) {
    if (!cards.length) return;
    const chosen = cards.filter((card) => card.names.length > 1 && card.isTicked);
    const current = Object.fromEntries(
      chosen.map((card) => [card.id, card.names[card.stays] ?? null]),
    );
    this.replace(
      cards.flatMap((card) => card.topics),
      cards.flatMap(rowsOf),
      { ...current, ...stays },
    );
  }

  replace(topics, rows, stays = {}) {
    const [{ state }, replaced] = [this.decisions, new Set(topics)];
    const others = state.rows.filter((row) => !replaced.has(this.topicOf(row)));
    this.notice = "";
    this.decisions.change({ rows: [...others, ...rows], stays: { ...state.stays, ...stays } });
  }

  toggleTick(card) {
    if (card.tick)
      this.decide([card], () => (card.isTicked ? card.rows.filter(isKeep) : card.dropping()));
  }

  toggleKeep(card) {
    if (card.findings.length) this.decide([card], () => (card.isKept ? [] : card.keeping()));
  }

  letStay(card, index) {
    const rows = () => (card.isTicked || card.isKept ? card.dropping(index) : card.rows);
    if (card.names.length > 1) this.decide([card], rows, { [card.id]: card.names[index] ?? null });
  }

  tickAll() {
    const ticked = this.shown.filter((card) => card.isTicked);
    if (this.toTick.length) this.decide(this.toTick, (card) => card.dropping());
    else this.decide(ticked, (card) => card.rows.filter(isKeep));
  }

  undo() {
    this.notice = "";
    this.decisions.undo();
  }

  async load(file) {
    try {
      const rows = fromCsv(await file.arrayBuffer(), this.settings.columns);
      // A whole case is replaced, or two answers to which copy stays could drop every copy.
      const topics = new Set(rows.map(this.topicOf));
      const cards = this.cards.filter((card) => card.topics.some((topic) => topics.has(topic)));
      this.replace([...topics, ...cards.flatMap((card) => card.topics)], rows);
      this.notice = `Loaded ${counted(rows.length, "row")} from ${file.name}.`;
    } catch (error) {
      this.notice = `${file.name} was not loaded: ${error.message}.`;
    }
    this.chooser.value = "";
    this.update();
  }

  save() {
    const { name, columns } = this.settings;
    const link = document.createElement("a");
    link.href = URL.createObjectURL(
      new Blob([toCsv(this.decisions.state.rows, columns)], { type: "text/csv" }),
    );
    link.download = name;
    link.click();
    // A page cannot learn whether a download was cancelled, or under which name it was stored.
    this.notice = `Handed to the browser as ${name}. Check the download: if that name was taken, it has another.`;
    this.decisions.noteDownload();
  }

  filter() {
    const chosen = this.filters.filter((select) => select.value);
    for (const { element, facets } of this.cases) {
      element.hidden = !chosen.every((select) => facets[select.name].includes(select.value));
    }
    for (const group of all(this.article, ".group")) {
      group.hidden = chosen.length > 0 && !group.querySelector("li:not([hidden])");
    }
    this.update();
    // The list may have become shorter than the distance scrolled.
    const section = this.article.querySelector(".findings");
    if (section.getBoundingClientRect().top < 0) section.scrollIntoView();
  }

  clearFilters() {
    for (const select of this.filters) select.value = "";
    this.filter();
  }

  update() {
    const { rows, stays } = this.decisions.state;
    const byTopic = new Map(rows.map((row) => [this.topicOf(row), []]));
    for (const row of rows) byTopic.get(this.topicOf(row)).push(row);
    const going = new Set(rows.filter((row) => !isKeep(row)).map((row) => nameKey(row.source)));
    for (const card of this.cards) {
      card.read(byTopic, stays);
      card.show(going);
    }
    this.showButtons();
    this.showStatus(going);
    this.article.dispatchEvent(new Event("reviewed"));
  }

  showButtons() {
    const [toTick, toKeep] = [this.toTick.length, this.toKeep.length];
    const ticked = this.shown.filter((card) => card.isTicked).length;
    const set = (selector, text, isOn) => {
      const button = this.toolbar.querySelector(selector);
      write(button, text);
      button.setAttribute("aria-disabled", !isOn); // A disabled button would lose the focus.
      if (selector !== ".undo") button.hidden = !this.cases.length;
    };
    set(
      ".tick-all",
      toTick || !ticked ? `Tick all ${numeral(toTick)}` : `Untick all ${numeral(ticked)}`,
      toTick + ticked,
    );
    set(".keep-rest", `Keep all ${numeral(toKeep)}`, toKeep);
    set(".undo", "Undo", this.decisions.history.length);
  }

  showStatus(going) {
    const { cases, decisions } = this;
    const here = new Set(this.cards.flatMap((card) => card.names).filter((name) => going.has(name)))
      .size;
    const open = cases.filter((card) => card.topics.length && card.isOpen).length;
    const sentences = [
      cases.length &&
        `Showing ${numeral(this.shown.length)} of ${counted(cases.length, "case")}; ${numeral(open)} undecided.`,
      here && `${counted(here, "record")} will go.`,
      going.size > here &&
        `The file also leaves out ${counted(going.size - here, "image")} that this page does not show.`,
      this.notice,
      decisions.isUnsaved && "Not saved yet.",
      !decisions.isRemembered &&
        "This browser cannot remember your decisions, so save before you leave.",
    ];
    write(this.toolbar.querySelector(".status"), sentences.filter(Boolean).join(" "));
    // Where nothing goes there is nothing to pack, and pack would find no name to exclude.
    const { text, command, gate } = this.settings.step;
    for (const step of all(document, `.step[data-dataset="${this.article.id.slice(1)}"]`)) {
      step.first ??= all(step, "span, pre").map((part) => part.textContent);
      const isReview =
        step.first[1] === command || (here > 0 && !this.article.querySelector("header.error"));
      const isAllKept = !here && !open && cases.some((card) => card.isKept);
      const parts = isReview ? [text, isAllKept ? gate : command] : step.first;
      all(step, "span, pre").forEach((part, index) => write(part, parts[index]));
      step.querySelector("pre").hidden = !parts[1];
    }
  }
}
