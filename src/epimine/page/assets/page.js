"use strict";
// The log's text never reaches this script as code or markup: types are numbers, and text moves by textContent.
const root = document.documentElement;
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const on = (id, kind, act) => document.getElementById(id)?.addEventListener(kind, act);
const sortChildren = (parent, compare) => parent.append(...[...parent.children].sort(compare));
root.classList.add("live");

on("filter", "change", ({ target: { value } }) => {
  root.classList.toggle("filtered", value !== "");
  for (const item of all("[data-types]")) {
    item.hidden = value !== "" && !item.dataset.types.split(" ").includes(value);
  }
  for (const note of all(".none")) {
    note.hidden = all("[data-filtered] > :not([hidden])", note.closest("section")).length > 0;
  }
});

// A headline must lead to its episode even if the filter has hidden it.
for (const link of all(".headlines a")) {
  link.addEventListener("click", () => {
    const filter = document.getElementById("filter");
    filter.value = "";
    filter.dispatchEvent(new Event("change"));
  });
}

// Left to itself, a link inside a notebook's frame would load the notebook.
for (const link of all("a")) {
  link.addEventListener("click", (click) => {
    click.preventDefault();
    document.querySelector(link.getAttribute("href")).scrollIntoView();
  });
}

on("order", "change", ({ target: { value } }) => {
  sortChildren(document.getElementById("cards"), (a, b) => b.dataset[value] - a.dataset[value]);
});

for (const header of all("th[data-sort]")) {
  const button = document.createElement("button");
  button.append(...header.childNodes);
  header.append(button);
  button.addEventListener("click", () => {
    const table = header.closest("table");
    const byText = header.dataset.sort === "text";
    const rises = header.ariaSort ? header.ariaSort === "descending" : byText;
    for (const other of all("th[aria-sort]", table)) other.ariaSort = null;
    header.ariaSort = rises ? "ascending" : "descending";
    sortChildren(table.querySelector(".sortable"), (...rows) => {
      const [a, b] = rows.map((row) => row.cells[header.cellIndex]);
      const difference = byText
        ? a.textContent.localeCompare(b.textContent, undefined, { numeric: true })
        : a.dataset.value - b.dataset.value;
      return rises ? difference : -difference;
    });
  });
}

on("unfold", "click", ({ target }) => {
  const isFolded = document.querySelector(".activity").classList.toggle("folded");
  target.textContent = isFolded ? "Show more types" : "Show fewer types";
});

on("map", "pointerover", ({ target }) => {
  const cell = target.closest("td[title]");
  if (!cell) return;
  const first = cell.parentElement.cells[0].textContent;
  const second = cell.closest("table").rows[0].cells[cell.cellIndex].textContent;
  document.getElementById("readout").textContent = `“${first}” is followed by “${second}” ${cell.title}.`;
});

on("theme", "click", () => {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
});
