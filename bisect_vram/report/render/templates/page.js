"use strict";
const all = (selector) => [...document.querySelectorAll(selector)];

// A command or a script can be copied. A page without the clipboard selects the text instead.
for (const block of all("pre.sh, pre.python")) {
  const button = Object.assign(document.createElement("button"), { type: "button", textContent: "Copy" });
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(block.textContent);
      button.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(block);
      button.textContent = "Selected: press Ctrl+C";
    }
  };
  button.onblur = () => (button.textContent = "Copy");
  block.after(button);
}

// A long table can be searched, and sorted by a click on a heading.
const UNITS = ["B", "KiB", "MiB", "GiB", "TiB"];
function bytes(text) {
  const [, minus, number, unit] = text.match(/([−-])?([\d.,]+) (\w+)/) ?? [];
  return number ? (minus ? -1 : 1) * parseFloat(number.replaceAll(",", "")) * 1024 ** UNITS.indexOf(unit) : -Number.MAX_VALUE;
}
for (const table of all("table.searchable")) {
  const rows = [...table.tBodies[0].rows];
  const search = Object.assign(document.createElement("input"), { type: "search", placeholder: "Search", ariaLabel: "Search the table" });
  search.oninput = () => {
    const words = search.value.toLowerCase().split(/\s+/);
    for (const row of rows) row.hidden = !words.every((word) => row.textContent.toLowerCase().includes(word));
  };
  table.parentElement.before(search);
  for (const heading of table.tHead.rows[0].cells) {
    const button = Object.assign(document.createElement("button"), { type: "button", textContent: heading.textContent });
    const isNumber = heading.classList.contains("number");
    heading.replaceChildren(button);
    button.onclick = () => {
      const down = heading.ariaSort ? heading.ariaSort === "ascending" : isNumber;
      for (const other of heading.parentElement.cells) other.ariaSort = null;
      heading.ariaSort = down ? "descending" : "ascending";
      const keyed = rows.map((row) => [(isNumber ? bytes : String)(row.cells[heading.cellIndex].textContent), row]);
      keyed.sort(([a], [b]) => (down ? -1 : 1) * ((a > b) - (a < b)));
      table.tBodies[0].replaceChildren(...keyed.map(([, row]) => row));
    };
  }
}

// A table that is wider than the screen says so. Only such a table is a stop for the Tab key.
const widths = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    const frame = target.closest(".scroll"), cut = frame.scrollWidth > frame.clientWidth + 1;
    frame.tabIndex = cut ? 0 : -1;
    requestAnimationFrame(() => frame.classList.toggle("cut", cut));
  }
});
all(".scroll, .scroll table").forEach((each) => widths.observe(each));

// The filters are kept in the address, so that a filtered page can be linked to.
const menus = all(".filters select");
const tagged = all("[data-tags]").map((element) => [element, JSON.parse(element.dataset.tags)]);
function filter() {
  const chosen = menus.filter((menu) => menu.value);
  for (const [element, tags] of tagged) {
    element.hidden = !chosen.every((menu) => tags[menu.name]?.includes(menu.value));
  }
  for (const part of all("section:not([data-tags]), details:not([data-tags]), .scroll")) {
    part.hidden = !!part.querySelector("[data-tags]") && !part.querySelector("[data-tags]:not([hidden])");
    if (chosen.length && part.querySelector("tr[data-tags]")) part.open = true;
  }
  const any = tagged.some(([element]) => !element.hidden);
  const said = any ? "Only what matches is listed. The counts are those of the whole page." : "Nothing matches.";
  all(".filters p")[0].textContent = chosen.length ? said : "";
  const query = new URLSearchParams(chosen.map((menu) => [menu.name, menu.value])).toString();
  history.replaceState(null, "", location.pathname + (query && `?${query}`) + location.hash);
}
for (const menu of menus) {
  menu.value = new URLSearchParams(location.search).get(menu.name) ?? "";
  menu.selectedIndex = Math.max(menu.selectedIndex, 0);
  menu.onchange = filter;
  menu.closest(".filters").hidden = false;
}
if (menus.some((menu) => menu.value)) filter();

// A link to a folded part opens it, and takes the keyboard there.
function reveal(hash) {
  const target = document.getElementById(hash.slice(1));
  if (!target) return;
  if (target.closest("[hidden]")) {
    menus.forEach((menu) => (menu.value = ""));
    filter();
  }
  for (let part = target; part; part = part.parentElement.closest("details")) part.open = true;
  target.scrollIntoView();
  target.querySelector("summary")?.focus({ preventScroll: true });
}
addEventListener("hashchange", () => reveal(location.hash));
addEventListener("click", ({ target }) => {
  if (target.closest("a")?.getAttribute("href") === location.hash) reveal(location.hash);
});
addEventListener("load", () => reveal(location.hash));
