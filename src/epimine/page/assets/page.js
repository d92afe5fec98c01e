"use strict";
// The log's text never reaches this script as code or markup: types are numbers, and text moves by textContent.
const root = document.documentElement;
const one = (selector) => document.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const on = (selector, kind, act) => all(selector).forEach((item) => item.addEventListener(kind, act));
const sortChildren = (parent, compare) => parent.append(...[...parent.children].sort(compare));
const topOf = (item) => item.getBoundingClientRect().top;
const barBottom = () => one("nav").getBoundingClientRect().bottom;
const wholeName = (type) => one("#filter").options[Number(type) + 1].title;
const map = one(".map");
root.classList.add("live");

// The filter

function showOnly(type) {
  root.classList.toggle("filtered", type !== "");
  one("#chosen").hidden = type === "";
  one("#chosen bdi").textContent = type === "" ? "" : wholeName(type);
  for (const item of all("[data-types]")) {
    item.toggleAttribute("hidden", type !== "" && !item.dataset.types.split(" ").includes(type));
  }
  for (const list of all(".headlines")) {
    for (const item of all(":scope > :not([hidden])", list).slice(Number(list.dataset.most))) item.hidden = true;
  }
  if (map) filterMap(type);
  for (const note of all(".none")) {
    note.hidden = all("[data-filtered] > :not([hidden])", note.closest("section")).length > 0;
  }
}

// What the reader was looking at stays where it is. If that has gone, its section's heading comes to the top.
function stayingPut(change) {
  const edge = barBottom();
  const part = all("header, section, footer").find((each) => each.getBoundingClientRect().bottom > edge + 1);
  const inView = all("h1, h2, article, tbody tr, .cascades > *", part)
    .map((item) => ({ item, box: item.getBoundingClientRect() }))
    .filter(({ box }) => box.bottom > edge && box.top < innerHeight);
  // A shorter page could not keep its place, so it is padded.
  document.body.style.minHeight = `${root.scrollHeight}px`;
  change();
  const kept = inView.find(({ item }) => item.checkVisibility());
  const wanted = scrollY + (kept ? topOf(kept.item) - kept.box.top : topOf(part) - edge);
  document.body.style.minHeight = `${wanted + innerHeight}px`;
  scrollTo(scrollX, wanted);
}

on("#filter", "change", ({ target }) => stayingPut(() => showOnly(target.value)));

// Links and tables

// Left to itself, a link inside a notebook's frame would load the notebook.
if (location.href === "about:srcdoc") {
  on("a", "click", (click) => {
    click.preventDefault();
    const target = one(click.currentTarget.getAttribute("href"));
    target.scrollIntoView();
    target.focus({ preventScroll: true });
  });
}

on("#order", "change", ({ target: { value } }) => {
  sortChildren(one("#cards"), (a, b) => b.dataset[value] - a.dataset[value]);
});

for (const header of all("th[data-sort]")) {
  const button = document.createElement("button");
  button.append(...header.childNodes);
  header.append(button);
  button.addEventListener("click", () => {
    const table = header.closest("table");
    const rises = header.ariaSort ? header.ariaSort === "descending" : header.dataset.sort === "rising";
    for (const other of all("th[aria-sort]", table)) other.ariaSort = null;
    header.ariaSort = rises ? "ascending" : "descending";
    sortChildren(table.querySelector(".sortable"), (...rows) => {
      const [a, b] = rows.map((row) => row.cells[header.cellIndex].dataset.value);
      return rises ? a - b : b - a;
    });
  });
}

on(".unfold", "click", ({ currentTarget: button }) => {
  button.ariaExpanded = !button.previousElementSibling.classList.toggle("folded");
});

on("#theme", "click", () => {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
});

// The map

const mapHint = one("#readout")?.textContent;
const typesOf = (cell) =>
  [cell.parentElement.cells[0], cell.closest("table").rows[0].cells[cell.cellIndex]].map((head) => head.dataset.value);
const dotsOf = (parent) => all("td[title]:not(.unrelated)", parent);

function filterMap(type) {
  for (const cell of all("td[title]", map)) {
    cell.classList.toggle("unrelated", type !== "" && !typesOf(cell).includes(type));
  }
  const columns = new Set([0, ...dotsOf(map).map((cell) => cell.cellIndex)]);
  for (const row of all("tr", map)) {
    row.hidden = row.rowIndex > 0 && dotsOf(row).length === 0;
    for (const cell of row.cells) cell.hidden = !columns.has(cell.cellIndex);
  }
  map.hidden = one("#readout").hidden = columns.size === 1;
  choose(null);
}

function choose(cell) {
  one(".current")?.classList.remove("current");
  cell?.classList.add("current");
  const [first, second] = cell ? typesOf(cell).map(wholeName) : [];
  one("#readout").textContent = cell ? `“${first}” is followed by “${second}” ${cell.title}.` : mapHint;
}

function dotTowards(cell, key) {
  const dots = dotsOf(map);
  const rows = all("tbody tr:not([hidden])", map);
  const nearestIn = (step) => {
    const distance = (other) => Math.abs(other.cellIndex - cell.cellIndex);
    const row = rows[rows.indexOf(cell.parentElement) + step] ?? cell.parentElement;
    return dotsOf(row).sort((a, b) => distance(a) - distance(b))[0];
  };
  const moves = {
    ArrowLeft: () => dots[dots.indexOf(cell) - 1] ?? cell,
    ArrowRight: () => dots[dots.indexOf(cell) + 1] ?? cell,
    ArrowUp: () => nearestIn(-1),
    ArrowDown: () => nearestIn(1),
    Home: () => dots[0],
    End: () => dots.at(-1),
  };
  if (!Object.hasOwn(moves, key)) return null;
  return cell ? moves[key]() : dots.at(key === "End" ? -1 : 0);
}

// The column heads stick to the map's own top, which may have scrolled under the bar.
function keepHeadsInView() {
  map.style.setProperty("--covered", `${Math.max(barBottom() - topOf(map), 0)}px`);
}

// Not `pointerover`, which also comes when the keys scroll the map under a resting pointer.
for (const kind of ["pointermove", "click"]) {
  on(".map", kind, ({ target }) => {
    const cell = target.closest("td[title]:not(.unrelated)");
    if (cell && !cell.classList.contains("current")) choose(cell);
  });
}

on(".map", "keydown", (press) => {
  const cell = press.altKey || press.metaKey ? null : dotTowards(one(".current"), press.key);
  if (!cell) return;
  press.preventDefault();
  choose(cell);
  const corner = map.querySelector("thead td");
  map.style.scrollPadding = `${corner.offsetHeight}px 0 0 ${corner.offsetWidth}px`;
  map.scrollIntoView({ block: "nearest" });
  cell.scrollIntoView({ block: "nearest", inline: "nearest" });
  scrollBy(0, Math.max(cell.getBoundingClientRect().bottom - topOf(one("#readout")), 0));
});

if (map) addEventListener("scroll", keepHeadsInView, { passive: true });
