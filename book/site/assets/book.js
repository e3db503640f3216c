// The theme, the menu and the search. All of it works from file://, where nothing can be fetched.
"use strict";

const root = document.documentElement;
const systemTheme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
root.dataset.theme = localStorage.getItem("theme") ?? systemTheme;

function switchTheme() {
  root.dataset.theme = root.dataset.theme === "dark" ? "light" : "dark";
  localStorage.setItem("theme", root.dataset.theme);
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// A section must have every word. Its heading counts most, then how often the words come.
function score([, page, heading, text], words) {
  const title = heading.toLowerCase(), body = `${page} ${text}`.toLowerCase();
  let total = title.split(", ").includes(words.join(" ")) ? 100 : 0;
  for (const word of words) {
    const count = body.split(word).length - 1;
    if (count === 0 && !title.includes(word)) return 0;
    total += 10 * title.includes(word) + Math.log1p(count);
  }
  return total;
}

function result([address, page, heading, text], word) {
  const at = text.toLowerCase().indexOf(word), end = at + word.length;
  const excerpt = at < 0 ? [text.slice(0, 140)] : [
    at > 50 ? "…" : "", text.slice(Math.max(at - 50, 0), at),
    element("mark", {}, text.slice(at, end)), text.slice(end, end + 90)];
  return element("a", { href: address }, element("b", {}, heading), element("small", {}, page),
    element("span", {}, ...excerpt, "…"));
}

let index;

async function search() {
  index ??= new Promise((onload) =>
    document.head.append(element("script", { src: "sections.js", onload })));
  await index;
  const words = document.getElementById("search").value.toLowerCase().match(/\S+/g) ?? [];
  const found = sections.map((section) => [score(section, words), section])
    .filter(([points]) => points > 0).sort((a, b) => b[0] - a[0]).slice(0, 30)
    .map(([, section]) => result(section, words[0]));
  const results = document.getElementById("results");
  results.replaceChildren(...(found.length ? found : [element("p", {}, "Nothing found.")]));
  results.hidden = words.length === 0;
}

function closePanels() {
  document.getElementById("results").hidden = true;
  root.classList.remove("browsing");
}

function showCurrentPage() {
  const contents = document.getElementById("contents");
  contents.scrollTop = contents.querySelector("[aria-current=true]").offsetTop - 120;
}

addEventListener("input", search);

addEventListener("click", (event) => {
  if (event.target.id === "theme") switchTheme();
  else if (event.target.matches(".menu")) {
    event.preventDefault();
    root.classList.toggle("browsing");
    showCurrentPage();
  } else if (event.target.id !== "search") closePanels();
});

addEventListener("keydown", (event) => {
  const box = document.getElementById("search");
  if (event.key === "Escape") closePanels();
  else if (event.key === "Enter" && event.target === box) document.querySelector("#results a")?.click();
  else if (event.key === "/" && event.target !== box) {
    event.preventDefault();
    box.focus();
  }
});

addEventListener("DOMContentLoaded", showCurrentPage);
