// Tells the recorder what the person does, in every frame. Chromium computes roles and names, as it does for a screen reader.
(() => {
  const tell = (event) => window.agentproofRecord({...event, frame: window === top ? null : frameLocator()});
  const tidy = (text) => (text ?? "").replace(/\s+/g, " ").trim();
  const has = (text, part) => tidy(text).toLowerCase().includes(part.toLowerCase());
  const everything = (scope) => [...scope.querySelectorAll("*")].flatMap((each) => each.shadowRoot ? [each, ...everything(each.shadowRoot)] : [each]);
  const frameLocator = () => window.frameElement ? selectorOf(frameElement) : `iframe[src^="${location.origin}"]`;

  // Locators

  const CONTROLS = "input, textarea, select, [contenteditable=''], [contenteditable=true]";
  const CLICKABLE = "a, button, summary, label, input, select, textarea, [role=button], [role=link], [role=tab], [role=menuitem], [role=option], [role=switch], [role=checkbox], [onclick]";
  const ROLES = /^(alert|button|cell|checkbox|combobox|dialog|heading|img|link|listbox|listitem|menuitem|option|radio|row|searchbox|slider|spinbutton|status|switch|tab|textbox)$/;
  const roleOf = (element) => element.matches("input[type=file], input[type=password]") ? "" : element.computedRole === "image" ? "img" : element.computedRole;
  const labelOf = (element) => tidy(element.getAttribute("aria-label") ?? [...element.labels?.[0]?.childNodes ?? []].filter((each) => !each.matches?.(CONTROLS)).map((each) => each.textContent).join(""));
  const isSteady = (name) => /^[A-Za-z][\w-]*$/.test(name) && !/\d{3}|[-_][a-z]*\d\w{3}|^(css|sc)-/i.test(name);

  function selectorOf(element) {
    if (isSteady(element.id)) return `#${element.id}`;
    const named = element.getAttribute("name"), style = [...element.classList].find(isSteady);
    return element.localName + (named ? `[name=${JSON.stringify(named)}]` : style ? `.${style}` : "");
  }

  // Each way to name it, best first: the locator, what else it matches, and what it matches exactly.
  function* waysTo(element, byItsText) {
    const byWords = (locator, words, read, fits = () => true) =>
      [locator, (each) => fits(each) && has(read(each), words), (each) => tidy(read(each)) === words];
    const role = ROLES.test(roleOf(element)) && roleOf(element), label = element.matches(CONTROLS) && labelOf(element);
    const name = role && tidy(element.computedName), text = tidy(element.textContent), {testid} = element.dataset;
    const hasRole = (each) => each.checkVisibility() && roleOf(each) === role;
    if (label) yield byWords({label}, label, labelOf);
    if (name && name.length <= 60 && (byItsText || name !== text)) yield byWords({role, name}, name, (each) => each.computedName, hasRole);
    if (element.placeholder) yield byWords({placeholder: element.placeholder}, element.placeholder, (each) => each.placeholder);
    if (testid) yield [{testid}, (each) => each.dataset?.testid === testid];
    if (role && !byItsText) yield [{role}, hasRole];
    const isInnermost = (each) => !each.matches("script, style") && ![...each.children].some((child) => has(child.textContent, text));
    if (byItsText && text && text.length <= 60 && isInnermost(element)) yield byWords({text}, text, (each) => each.textContent, isInnermost);
    const selector = selectorOf(element);
    yield [{selector}, (each) => each.matches(selector)];
  }

  function onlyWayTo(element, scope, byItsText) {
    const all = everything(scope);
    for (const [locator, matches, exactly] of waysTo(element, byItsText)) {
      const found = all.filter(matches), chosen = found.length > 1 && exactly ? found.filter(exactly) : found;
      if (chosen.length === 1 && chosen[0] === element) return locator;
    }
  }

  // A row is known by the words of its first cell, and anything else by its own locator.
  function holderOf(element) {
    const role = roleOf(element), text = tidy(element.firstElementChild?.textContent || element.firstChild?.textContent).slice(0, 60);
    if (!["row", "listitem"].includes(role)) return element.id || element.dataset.testid || role === "dialog" ? onlyWayTo(element, document.body, false) : null;
    const alike = everything(document.body).filter((each) => has(each.textContent, text) && roleOf(each) === role);
    return text && alike.length === 1 ? {role, text} : null;
  }

  // A check names its element without the text that it checks, or a wrong text would be reported as no element.
  // Nor is an editable box named by its text, which is its value.
  function locatorOf(element, byItsText = !element.isContentEditable) {
    if (element === document.body || element === document.documentElement) return {selector: element.localName};
    const alone = onlyWayTo(element, document.body, byItsText);
    if (alone) return alone;
    for (let holder = element.parentElement; holder && holder !== document.body; holder = holder.parentElement) {
      const within = holderOf(holder), inner = within && onlyWayTo(element, holder, byItsText);
      if (inner) return {...inner, within};
    }
    const [[locator, matches]] = waysTo(element, byItsText);
    return {...locator, nth: everything(document.body).filter(matches).indexOf(element)};
  }

  // Checks

  const passwords = new WeakSet();
  const isPassword = (field) => {  // it stays one when the page shows it as text
    if (field.type === "password" || /password|one-time-code|cc-csc/.test(field.autocomplete ?? "") || /passw|pwd/i.test(`${field.name} ${field.id}`)) passwords.add(field);
    return passwords.has(field);
  };
  const isToggle = (element) => element.matches("input[type=checkbox], input[type=radio]");
  const takesText = (element) => element.isContentEditable || element.matches("textarea")
    || element.matches("input") && !/^(checkbox|radio|file|button|submit|reset|image)$/.test(element.type);

  function checkOf(element) {
    const text = tidy(element.textContent), isField = element.matches("select, textarea") || element.matches("input") && takesText(element);
    const check = isToggle(element) ? {checked: element.checked}
      : isField ? (isPassword(element) ? {visible: true} : {value: element.value})
      : !text || element.querySelector("script, style") ? {visible: true}
      : {text: text.length <= 120 ? text : {$contains: text.slice(0, 60).trim()}};
    return {element: locatorOf(element, false), ...check};
  }

  let toolbar, picking = false;
  const pick = (on) => {
    picking = on;
    toolbar?.shadowRoot.firstChild.setAttribute("aria-pressed", on);
    if (toolbar) toolbar.shadowRoot.firstChild.textContent = on ? "Click what should be checked" : "Add a check";
  };
  const flash = (element) => element.animate({outline: ["3px solid #16a34a", "3px solid transparent"]}, 900);

  function showToolbar() {
    toolbar = document.createElement("agentproof-toolbar");  // beside the body, where no locator looks
    toolbar.style.cssText = "all:initial;position:fixed;right:12px;bottom:12px;z-index:2147483647;display:flex;gap:6px";
    const shadow = toolbar.attachShadow({mode: "open"});
    for (const [text, act] of [["Add a check", () => pick(!picking)], ["Finish", () => tell({kind: "finish"})]]) {
      const button = shadow.appendChild(Object.assign(document.createElement("button"), {textContent: text, onclick: act}));
      button.style.cssText = "font:14px system-ui;padding:8px 14px;border:0;border-radius:6px;color:#fff;background:#1e293b;cursor:pointer";
    }
    document.documentElement.append(toolbar);
  }

  // Events

  const on = (type, handle) => addEventListener(type, (event) => {
    const target = event.composedPath()[0];
    if (target instanceof Element && !event.composedPath().includes(toolbar)) handle(event, target);
  }, true);
  const isPointing = (event) => event.isTrusted && (picking || event.altKey);
  const swallow = (event) => (event.preventDefault(), event.stopImmediatePropagation());
  // Named before the page reacts to the press, and before typing changes what the field is called.
  let pressed = {}, focused = {}, opener;
  const named = (kept, element) => kept.element === element ? kept.locator : locatorOf(element);
  const clicked = (target) => target.closest(CLICKABLE) ?? target.closest("svg") ?? target;

  for (const type of ["pointerdown", "mousedown", "pointerup", "mouseup"]) on(type, (event) => isPointing(event) && swallow(event));
  on("pointerdown", (event, target) => pressed = {element: clicked(target), locator: locatorOf(clicked(target))});
  on("focusin", (event, target) => isPassword(target));
  on("click", (event, target) => {
    if (isPointing(event)) {
      swallow(event), pick(false), flash(target);
      return tell({kind: "check", check: checkOf(target)});
    }
    const element = clicked(target), control = element.control ?? element;
    if (!event.isTrusted || !event.detail) return;  // a key or a script caused it
    opener = named(pressed, element);
    if (!takesText(control) && !isToggle(control) && !control.matches("select, input[type=file]")) tell({kind: "click", locator: opener});
  });
  on("dblclick", (event, target) => event.isTrusted && !takesText(target) && tell({kind: "dblclick", locator: named(pressed, clicked(target))}));
  on("contextmenu", (event, target) => event.isTrusted && !takesText(target) && tell({kind: "contextmenu", locator: named(pressed, clicked(target))}));
  on("input", (event, target) => {
    if (!takesText(target) || !(event.isTrusted || target === document.activeElement)) return;
    focused = {element: target, locator: named(focused, target)};
    tell({kind: "fill", locator: focused.locator, value: target.value ?? target.innerText, secret: isPassword(target),
      newline: /^insert(Paragraph|LineBreak)$/.test(event.inputType)});
  });
  on("change", (event, target) => {
    if (target.matches("select")) tell({kind: "select", locator: locatorOf(target), value: [...target.selectedOptions].map((each) => each.label)});
    else if (target.matches("input[type=file]")) chose(target);
    else if (isToggle(target) && event.isTrusted) {
      const shown = target.checkVisibility({opacityProperty: true}) && target.offsetWidth > 1;
      tell({kind: target.checked ? "tick" : "untick", locator: locatorOf(shown ? target : target.labels[0] ?? target)});
    }
  });
  on("keydown", (event, target) => {
    const held = ["Control", "Meta"].filter((key) => event.getModifierState(key)), isPage = target === document.body;
    if (!event.isTrusted || event.isComposing || /^(Shift|Control|Alt|Meta|Tab|F\d+|CapsLock|Dead|Unidentified)$/.test(event.key)) return;
    // What a key does to a control is recorded as the control's new value.
    const isLine = target.matches("input") && takesText(target);
    if (takesText(target) && !(event.key === "Escape" || event.key === "Enter" && !event.shiftKey || isLine && /^Arrow(Up|Down)$/.test(event.key))) return;
    if (target.matches("select") || isToggle(target) || held.length && event.key !== "Enter") return;
    const key = [...held, event.key === " " ? "Space" : event.key].join("+");
    tell({kind: "press", key, locator: isPage ? null : named(focused, target)});
  });

  async function chose(input) {
    const locator = input.isConnected && input.checkVisibility() ? locatorOf(input) : opener ?? locatorOf(input), chosen = [...input.files];
    tell({kind: "upload", locator, value: chosen.map((file) => file.name)});
    for (const file of chosen) {
      const reader = Object.assign(new FileReader(), {onload: () => tell({kind: "file", name: file.name, content: reader.result.split(",").pop()})});
      reader.readAsDataURL(file);
    }
  }
  // An input that is not in the document sends its events nowhere.
  const click = HTMLInputElement.prototype.click;
  HTMLInputElement.prototype.click = function () {
    if (this.type === "file" && !this.isConnected) this.addEventListener("change", () => chose(this), {once: true});
    return click.call(this);
  };
  const confirm = window.confirm;
  window.confirm = (message) => confirm(message) && (tell({kind: "accepted"}), true);

  if (window !== top || location.href === "about:blank") return;
  addEventListener("DOMContentLoaded", showToolbar);
  // The page's own navigations are the results of steps. The address bar and the browser's buttons do not raise this.
  window.navigation?.addEventListener("navigate", (event) => {
    if (event.navigationType === "traverse" && event.userInitiated) tell({kind: "back"});
    else if (!event.destination.sameDocument && event.downloadRequest === null) tell({kind: "leaving"});
  });
  tell({kind: "arrived", url: location.href, how: performance.getEntriesByType("navigation")[0]?.type});
})();
