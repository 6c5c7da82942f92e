// The mouse, the keys and the enlarged view.

/** Takes the clicks and keys of one dataset, and keeps its enlarged view. */
class Controls {
  constructor(review) {
    const { article } = review;
    Object.assign(this, { review, dialog: article.querySelector("dialog"), current: null });
    this.cards = new Map(review.cards.map((card) => [card.element, card]));
    article.addEventListener("click", (event) => this.clicked(event.target));
    article.addEventListener("keydown", (event) => this.pressed(event));
    // Firefox presses a button when Space is released, even if its keydown was taken.
    article.addEventListener(
      "keyup",
      (event) => event.key === " " && this.ticksAt(event.target) && event.preventDefault(),
    );
    article.addEventListener(
      "focusin",
      (event) => (this.current = this.cardAt(event.target) ?? this.current),
    );
    article.addEventListener("reviewed", () => this.dialog.open && this.enlarge(this.enlarged));
    this.dialog.addEventListener("close", () => focusOn(this.enlarged));
  }

  cardAt(target) {
    return this.dialog.open ? this.enlarged : this.cards.get(target.closest(".cards > li"));
  }

  ticksAt(target) {
    return Boolean(this.cardAt(target)?.tick) && !target.matches(".close");
  }

  /** Returns the cases that are shown, or the samples. */
  around(card) {
    const isAlike = (one) => one.figures.length && !one.group === !card.group;
    return this.review.cards.filter((one) => one.isShown && isAlike(one));
  }

  clicked(target) {
    const [{ review, dialog }, card] = [this, this.cardAt(target)];
    const actions = {
      "nav a, nav a *": () => review.clearFilters(),
      "dialog, .close": () => dialog.close(),
      ".previous": () => this.step(card, -1),
      ".next": () => this.step(card, 1),
      ".cards .picture": () => this.enlarge(card),
      ".tick": () => review.toggleTick(card),
      ".keep": () => review.toggleKeep(card),
      ".stay": () => review.letStay(card, Number(target.value)),
      ".tick-all": () => review.tickAll(),
      ".keep-rest": () => review.decide(review.toKeep, (one) => one.keeping()),
      ".undo": () => review.undo(),
      ".load": () => review.chooser.click(),
      ".save": () => review.save(),
      ".overlay": () => this.toggleOverlay(),
    };
    Object.entries(actions).find(([selector]) => target.matches(selector))?.[1]();
  }

  pressed(event) {
    const { target, ctrlKey, metaKey, altKey } = event;
    const [{ review }, card, key] = [this, this.cardAt(target), event.key.toLowerCase()];
    const isListed = !this.dialog.open;
    if (altKey || ((ctrlKey || metaKey) && key !== "z")) return;
    if (key === "z" && !target.matches("select")) review.undo();
    else if (key === "escape" && target.closest(".toolbar")) this.returnToCase();
    else if (!card) return;
    else if (key === "arrowright" || key === "arrowleft")
      this.step(card, key === "arrowright" ? 1 : -1);
    else if (key === " " && this.ticksAt(target)) review.toggleTick(card);
    else if (key === "k") review.toggleKeep(card);
    else if (key === "s") review.letStay(card, (card.stays + 1) % card.figures.length);
    else if (key === "o") this.toggleOverlay();
    else if (isListed && key === "enter" && card.figures.length && !target.matches("button"))
      this.enlarge(card);
    else if (isListed && key === "escape") review.toolbar.querySelector(".save").focus();
    else return;
    event.preventDefault();
  }

  returnToCase() {
    const card = this.current?.isShown
      ? this.current
      : this.review.cards.find((one) => one.isShown);
    if (card) focusOn(card);
  }

  toggleOverlay() {
    const isPlain = this.review.article.classList.toggle("plain");
    for (const button of all(this.review.article, ".overlay"))
      button.setAttribute("aria-pressed", !isPlain);
  }

  step(card, distance) {
    const cards = this.around(card);
    const next = cards[cards.indexOf(card) + distance];
    if (next && this.dialog.open) this.enlarge(next);
    else if (next) focusOn(next);
  }

  /** Shows a copy of the card, which is made again after each change. */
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
    const rule = card.group?.querySelector(".rule").textContent ?? "Sample";
    write(dialog.querySelector(".position"), `${rule} · ${position}`);
    const controls = () => all(dialog, "button, input");
    const focused = controls().indexOf(document.activeElement);
    const isSame = card === this.enlarged || document.activeElement.closest(".steps");
    const scrolled = card === this.enlarged ? dialog.querySelector(".pictures").scrollLeft : 0;
    dialog.querySelector(".view").replaceChildren(copy);
    this.enlarged = card;
    if (!dialog.open) dialog.showModal();
    copy.querySelector(".pictures").scrollLeft = scrolled;
    const next =
      (isSame && controls()[focused]) ||
      copy.querySelector(".tick") ||
      dialog.querySelector(".close");
    next.focus({ preventScroll: true });
  }
}

function focusOn({ element, tick }) {
  (tick ?? element.querySelector(".picture") ?? element).focus({ preventScroll: true });
  // The tick comes second, so that it is in view even where the whole card does not fit.
  for (const part of [element, tick]) part?.scrollIntoView({ block: "nearest" });
}

for (const article of all(document, "article")) new Controls(new Review(article));
document.documentElement.classList.add("scripted");
