"use strict";
// The file of decisions: its rows, the browser's memory of them, and its form as CSV.
// A row is an object of cells by their titles, spelled as in the file.

/** Returns the same text for all spellings of a name, as `_name_key` does in Python. */
const nameKey = (cell) =>
  (cell ?? "").normalize("NFC").trim().replace(/^'+/, "").replaceAll("\\", "/");
const PREFIX = "recordsmith:";
const isKeep = (row) => row.decision === "keep";

/** One dataset's rows. Every change is written to the browser's storage, and can be undone. */
class Decisions {
  constructor({ key, rows }, onChange) {
    Object.assign(this, { key: PREFIX + key, onChange, isRemembered: true });
    /** `stays` holds, by case, which copy was chosen to stay. */
    this.state = { rows, stays: {} };
    this.downloaded = JSON.stringify(rows);
    this.history = [];
    this.recall();
    addEventListener("storage", (event) => {
      if (event.key === this.key) onChange(this.recall());
    });
    addEventListener("beforeunload", (event) => this.isUnsaved && event.preventDefault());
  }

  get isUnsaved() {
    return JSON.stringify(this.state.rows) !== this.downloaded;
  }

  change(changes) {
    this.history.push(this.state);
    this.state = { ...this.state, ...changes };
    this.remember();
  }

  undo() {
    this.state = this.history.pop() ?? this.state;
    this.remember();
  }

  noteDownload() {
    this.downloaded = JSON.stringify(this.state.rows);
    this.remember();
  }

  recall() {
    try {
      const stored = JSON.parse(localStorage.getItem(this.key));
      if (!stored) return;
      ({ state: this.state, history: this.history } = stored);
      if (!stored.isUnsaved) this.downloaded = JSON.stringify(this.state.rows);
    } catch {
      this.isRemembered = false;
    }
  }

  remember(mayMakeRoom = true) {
    const { state, isUnsaved } = this;
    try {
      localStorage.setItem(
        this.key,
        JSON.stringify({ state, isUnsaved, history: this.history.slice(-1) }),
      );
      this.isRemembered = true;
    } catch {
      if (mayMakeRoom && this.makeRoom()) return this.remember(false);
      this.isRemembered = false; // Storage is full or forbidden, and the toolbar says so.
    }
    this.onChange();
  }

  /** Forgets the reviews that were saved, since all local pages may share one small storage. */
  makeRoom() {
    try {
      const keys = Object.keys(localStorage).filter((key) => key.startsWith(PREFIX));
      const saved = keys.filter(
        (key) => key !== this.key && !JSON.parse(localStorage[key]).isUnsaved,
      );
      for (const key of saved) localStorage.removeItem(key);
      return saved.length > 0;
    } catch {
      return false;
    }
  }
}

function toCsv(rows, columns) {
  const titles = [...new Set([...columns, ...rows.flatMap(Object.keys)])];
  const lines = [titles, ...rows.map((row) => titles.map((title) => row[title] ?? ""))].map(
    (cells) => {
      // A loaded cell may have lost the apostrophe that keeps a spreadsheet from running it.
      const texts = cells.map((cell) => (/^\s*[=+\-@＝＋－＠]/.test(cell) ? `'${cell}` : cell));
      const quotesAll = texts.some((text) => text.includes(";"));
      return texts.map((text) =>
        quotesAll || /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text,
      );
    },
  );
  const text = lines.map((cells) => `${cells.join(",")}\r\n`).join("");
  return /[^\0-\x7f]/.test(text) ? `\ufeff${text}` : text;
}

function csvLines(text, separator) {
  const cell = new RegExp(
    `(?: *"((?:[^"]|"")*)" *|([^${separator}\r\n]*))([${separator}]|\r\n?|\n|$)`,
    "gy",
  );
  const lines = [[]];
  for (const [, quoted, plain, end] of text.matchAll(cell)) {
    lines.at(-1).push(quoted?.replaceAll('""', '"') ?? plain);
    if (end !== separator) lines.push([]);
  }
  return lines;
}

/** Returns the rows of a saved file, or throws an error that says what is wrong with it. */
function fromCsv(bytes, columns) {
  const encoding = { 0xff: "utf-16le", 0xfe: "utf-16be" }[new Uint8Array(bytes)[0]] ?? "utf-8";
  const text = new TextDecoder(encoding).decode(bytes);
  if (text.includes("\ufffd")) throw new Error("it is not Unicode text. Save it as CSV UTF-8");
  const word = (cell) => (cell ?? "").trim().toLowerCase();
  const isHeader = (cells) => ["source", "rule"].every((title) => cells.map(word).includes(title));
  const lines = [...",;\t|"]
    .map((separator) => csvLines(text, separator))
    .find((all) => all.some(isHeader));
  if (!lines) throw new Error("it has no header with the columns rule and source");
  const titles = lines
    .find(isHeader)
    .map((cell) => (columns.includes(word(cell)) ? word(cell) : cell.trim()));
  const start = lines.findIndex(isHeader);
  return lines.flatMap((cells, index) => {
    const row = Object.fromEntries(
      cells.map((cell, n) => [titles[n] || `column ${n + 1}`, cell]).filter(([, cell]) => cell),
    );
    // Above the header lie titles; or findings, if it was sorted along with them.
    if (isHeader(cells) || (index < start && !["error", "warning"].includes(word(row.severity))))
      return [];
    Object.assign(row, { rule: word(row.rule), decision: word(row.decision) });
    if (!["drop", "keep", ""].includes(row.decision)) {
      throw new Error(
        `the decision in row ${index + 1} is '${row.decision}'. Write drop or keep there`,
      );
    }
    if (
      !row.decision &&
      Object.keys(row).some((title) => !columns.includes(title) && word(row[title]) === "keep")
    ) {
      throw new Error(`keep is outside the column decision in row ${index + 1}`);
    }
    return nameKey(row.source) || isKeep(row) ? [row] : [];
  });
}
