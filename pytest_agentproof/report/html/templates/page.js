(() => {
  "use strict";
  const root = document.documentElement;
  const all = (selector) => [...document.querySelectorAll(selector)];
  const search = document.querySelector(".filters input");
  const chips = all(".filters button");
  const dialog = document.querySelector("dialog");
  const contracts = all(".contract");
  const rows = all(".filters ~ section > .row");
  const filterKey = `agentproof filter ${location.pathname}`;
  root.classList.add("with-script");

  // Closed rows wait as text in <noscript>, already escaped, so thousands of them cost little.
  function build(row) {
    const waiting = row.querySelector(":scope > noscript");
    if (waiting) waiting.outerHTML = waiting.textContent;
    for (const code of row.querySelectorAll("[data-colours]")) {
      for (const [colour, start, end] of code.dataset.colours.split(" ").map((each) => each.split(":"))) {
        if (colour) paint(colour, code.firstChild, Number(start), Number(end));
      }
      delete code.dataset.colours;
    }
  }

  // Highlights lie over the text, so a match may span several colours. An older browser shows plain text.
  function paint(colour, node, startOffset, endOffset) {
    if (!CSS.highlights) return;
    if (!CSS.highlights.has(colour)) CSS.highlights.set(colour, Object.assign(new Highlight(), { priority: colour === "match" }));
    CSS.highlights.get(colour).add(new StaticRange({ startContainer: node, startOffset, endContainer: node, endOffset }));
  }

  // Where only a few rows match, each opens as far as its matches, and a list of names keeps only those.
  function showMatches(terms, matching) {
    CSS.highlights?.delete("match");
    for (const name of all(".names > [hidden]")) name.hidden = false;
    for (const row of terms.length && matching.length <= 10 ? matching : []) {
      build(row);
      const texts = document.createTreeWalker(row, NodeFilter.SHOW_TEXT);
      for (let node; (node = texts.nextNode()); ) {
        const found = terms.map((term) => [node.data.toLowerCase().indexOf(term), term]).filter(([at]) => at >= 0);
        for (const [at, term] of found) paint("match", node, at, at + term.length);
        if (found.length && !node.parentElement.closest("summary")) openAround(node.parentElement);
        if (node.parentElement.matches(".names > *")) node.parentElement.hidden = !found.length;
      }
    }
  }

  function openAround(element) {
    for (let at = element; at; at = at.parentElement) if (at.matches("details")) at.open = true;
  }

  function enlarge(picture) {
    dialog.replaceChildren(picture.cloneNode(true));
    dialog.showModal();
  }

  // Storage may be switched off. The page then forgets on reload.
  function stored(storage, key, value) {
    try {
      return value === undefined ? window[storage].getItem(key) : window[storage].setItem(key, value);
    } catch {
      return null;
    }
  }

  // A row that is not built yet holds its markup as text, and the tags must not be found.
  function textOf(row) {
    const decoder = document.createElement("textarea");
    decoder.innerHTML = row.querySelector(":scope > noscript")?.textContent.replace(/<[^>]*>/g, " ") ?? "";
    const shown = [...row.children].filter((child) => !child.matches("noscript"));
    return [...shown.map((child) => child.textContent), decoder.value].join(" ").toLowerCase();
  }

  let words;
  function filter() {
    words ??= rows.map(textOf);
    const terms = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const selectors = chips.filter((chip) => chip.ariaPressed === "true").map((chip) => chip.dataset.only);
    const filtering = root.classList.toggle("filtering", terms.length + selectors.length > 0);
    rows.forEach((row, n) => {
      const chosen = !selectors.length || row.matches(selectors.join());
      row.hidden = !(chosen && terms.every((term) => words[n].includes(term)));
    });
    const shown = rows.filter((row) => !row.hidden);
    showMatches(terms, shown);
    for (const section of all(".filters ~ section")) section.hidden = filtering && !section.querySelector(".row:not([hidden])");
    const count = shown.length ? `${shown.length} of ${rows.length} rows` : "Nothing matches";
    document.querySelector(".filters output").value = filtering ? count : "";
    stored("sessionStorage", filterKey, JSON.stringify([search.value, selectors]));
  }

  function restore() {
    const theme = stored("localStorage", "agentproof theme");
    if (theme) root.dataset.theme = theme;
    const [text, selectors] = JSON.parse(stored("sessionStorage", filterKey)) ?? ["", []];
    search.value = text;
    for (const chip of chips) chip.ariaPressed = String(selectors.includes(chip.dataset.only));
    if (text || selectors.length) filter();
  }

  function clearFilter() {
    search.value = "";
    for (const chip of chips) chip.ariaPressed = "false";
    filter();
  }

  function decoded(anchor) {
    try {
      return decodeURIComponent(anchor);
    } catch {
      return anchor;
    }
  }

  // A step's or a check's id starts with its contract's, and a hunk's or a line's names its file.
  function reveal(hash) {
    const id = decoded(hash.slice(1));
    const file = document.getElementById(id.replace(/^\/(?:hunk|line)\/(.*):\d+$/s, "/file/$1"));
    const owners = contracts.filter((each) => id.startsWith(each.id));
    for (const row of [file, ...owners]) if (row) build(row);
    // A run can be too large for the page to hold every step.
    const target = document.getElementById(id) ?? owners.find((each) => id.startsWith(`${each.id}.`)) ?? file;
    if (!target) return;
    if (target.closest("[hidden]")) clearFilter();
    openAround(target);
    for (const old of all(".target")) old.classList.remove("target");
    target.classList.add("target");
    target.scrollIntoView();
    target.querySelector("summary, a")?.focus({ preventScroll: true });
  }

  function move(by) {
    const shown = all(".row:not([hidden])");
    const at = shown.indexOf(document.activeElement.closest(".row"));
    const fromSearch = document.activeElement.closest(".filters") && rows.find((row) => !row.hidden);
    (fromSearch || shown[at < 0 ? 0 : at + by])?.firstElementChild.focus();
  }

  async function copy(button) {
    const text = button.previousElementSibling;
    getSelection().selectAllChildren(text);
    try {
      await navigator.clipboard.writeText(text.textContent);
      button.textContent = "Copied";
    } catch {
      button.textContent = "Selected";
    }
    setTimeout(() => (button.textContent = "Copy"), 1500);
  }

  function switchTheme() {
    const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    root.dataset.theme = (root.dataset.theme ?? preferred) === "dark" ? "light" : "dark";
    stored("localStorage", "agentproof theme", root.dataset.theme);
  }

  document.addEventListener("toggle", ({ target }) => target.open && build(target), true);
  document.addEventListener("click", ({ target }) => {
    const link = target.closest("a[href^='#']");
    if (link?.hash === location.hash) reveal(link.hash);
    if (target.matches(".theme")) switchTheme();
    if (dialog.open) dialog.close();
    else if (target.closest(".zoom")) enlarge(target.closest(".zoom"));
    if (target.matches(".copy")) copy(target);
    if (chips.includes(target)) {
      target.ariaPressed = String(target.ariaPressed !== "true");
      filter();
    }
  });
  document.addEventListener("input", ({ target }) => {
    if (target === search) filter();
    else target.parentElement.style.setProperty("--split", `${target.value}%`);
  });
  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || dialog.open) return;
    if (event.key === "Enter" && event.target.matches(".zoom")) enlarge(event.target);
    const keys =
      event.target === search
        ? { Escape: clearFilter, Enter: () => move(1), ArrowDown: () => move(1) }
        : { Escape: clearFilter, "/": () => search.focus(), j: () => move(1), k: () => move(-1) };
    if (!Object.hasOwn(keys, event.key)) return;
    event.preventDefault();
    keys[event.key]();
  });
  addEventListener("hashchange", () => reveal(location.hash));
  all(".row[open]").forEach(build);
  restore();
  // After the browser has followed the link itself, which moves the focus.
  if (location.hash) addEventListener("load", () => setTimeout(reveal, 0, location.hash));
})();
