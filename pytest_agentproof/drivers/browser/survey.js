// Describes every element that a page shows, through open shadow roots and same-origin frames.
// judge/pages/elements.py explains the facts. Unlike a check, this scrolls the page and finishes its animations.
(() => {
  const MOST_ELEMENTS = 5000, MOST_HIT_TESTS = 400, SLIVER = 2;
  const CONTROL = "a[href], button, input, select, textarea, summary, [role=button], [role=link], [role=tab], [contenteditable=true]";
  const OPAQUE = "img, svg, canvas, video, select, textarea, input, iframe, object, progress, meter";
  const WITH_VALUE = "select, textarea, input:not([type=checkbox], [type=radio], [type=range], [type=color], [type=image])";
  const STYLES = ["color", "background-color", "font-size", "font-weight", "font-family", "font-style", "text-decoration-line",
    "text-align", "text-transform", "border-width", "border-radius", "box-shadow", "padding", "opacity"];
  const styleOf = (node) => node.ownerDocument.defaultView.getComputedStyle(node);
  const frameOf = (node) => node.ownerDocument === document ? null : node.ownerDocument.defaultView.frameElement;
  const parentOf = (node) => node.assignedSlot ?? node.parentElement ?? node.getRootNode().host ?? frameOf(node);
  const lineage = (node) => node ? [node, ...lineage(parentOf(node))] : [];
  const childrenOf = (node) => node.contentDocument?.documentElement ? [node.contentDocument.documentElement]
    : node.matches(OPAQUE) ? [] : node.assignedNodes?.().length ? node.assignedNodes() : [...(node.shadowRoot ?? node).childNodes];
  const descendants = (node) => [node, ...childrenOf(node).filter((each) => each.nodeType === 1).flatMap(descendants)];
  const animations = (nodes) => [...new Set(nodes.map((node) => node.getRootNode()))].flatMap((root) => root.getAnimations());
  const scroll = (node, left, top) => node.scrollTo({left, top, behavior: "instant"});

  // From a rectangle in the node's own frame to [left, top, right, bottom] in the window.
  const inWindow = (node, {left, top, right, bottom}) => {
    const frame = frameOf(node), [x, y] = frame ? boxOf(frame) : [0, 0];
    const [dx, dy] = [x + (frame?.clientLeft ?? 0), y + (frame?.clientTop ?? 0)];
    return [left + dx, top + dy, right + dx, bottom + dy].map(Math.round);
  };
  const boxOf = (node) => inWindow(node, node.getBoundingClientRect());

  // A canvas turns any colour space into bytes.
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true}), colours = {};
  const rgba = (colour) => {
    if (colours[colour]) return colours[colour];
    canvas.clearRect(0, 0, 1, 1);
    canvas.fillStyle = colour;
    canvas.fillRect(0, 0, 1, 1);
    return colours[colour] = [...canvas.getImageData(0, 0, 1, 1).data];
  };

  const tintOf = (style) => {
    const isGradient = !/url\(/.test(style.backgroundImage) && style.backgroundClip !== "text";
    const stops = (isGradient && style.backgroundImage.match(/(rgba?|oklch|oklab|lab|lch|color)\([^()]*\)/g) || []).map(rgba);
    return stops.length ? [0, 1, 2, 3].map((n) => Math.round(stops.reduce((sum, stop) => sum + stop[n], 0) / stops.length)) : null;
  };

  const textBox = (node, texts) => {
    const range = node.ownerDocument.createRange();
    // Without the spaces at its ends, which may hang over an edge.
    const rects = texts.flatMap((text) => {
      range.setStart(text, text.data.search(/\S/));
      range.setEnd(text, text.data.trimEnd().length);
      return [...range.getClientRects()].filter((rect) => rect.width && rect.height);
    });
    const edge = (name, pick) => [name, rects.reduce((best, rect) => pick(best, rect[name]), rects[0][name])];
    const edges = () => [edge("left", Math.min), edge("top", Math.min), edge("right", Math.max), edge("bottom", Math.max)];
    return rects.length ? inWindow(node, Object.fromEntries(edges())) : null;
  };

  // The overflow of the root, or else of the body, is the window's.
  const isPage = (node) => node === node.ownerDocument.documentElement
    || (node === node.ownerDocument.body && styleOf(node.parentElement).overflow === "visible");
  const overflowOf = (node, style) => [style.overflowX, style.overflowY].map((value) =>
    node.localName === "iframe" ? "scroll" : isPage(node) || value === "visible" || /^(inline|table-row.*)$/.test(style.display) ? "visible"
      : /auto|scroll/.test(value) ? "scroll" : "cut");

  const showsValue = (node) => node.matches(WITH_VALUE) && Boolean(node.value);

  const factsOf = (node, style, moving) => {
    const texts = childrenOf(node).filter((each) => each.nodeType === 3 && /\S/.test(each.data));
    const isShown = style.visibility === "visible", hasText = isShown && texts.length && !(Math.abs(parseFloat(style.textIndent)) > 500);
    const offsets = style.position === "relative" ? [style.left, style.top] : [];
    const margins = [style.marginLeft, style.marginTop, style.marginRight, style.marginBottom];
    const isOwn = (url) => url.startsWith("data:") || url.startsWith(`${location.origin}/`);
    return {
      tag: node.localName, id: node.getAttribute("id") ?? "", classes: [...node.classList], role: node.getAttribute("role") ?? "",
      label: ["aria-label", "alt", "placeholder", "title"].map((name) => node.getAttribute(name)).find(Boolean)
        ?? (node.matches("input:is([type=submit], [type=button])") ? node.value : ""),
      text: hasText ? texts.map((each) => each.data).join(" ").replace(/\s+/g, " ").trim() : "",
      box: boxOf(node), text_box: hasText ? textBox(node, texts) : isShown && showsValue(node) ? boxOf(node) : null,
      font_size: parseFloat(style.fontSize),
      overflow: overflowOf(node, style), position: style.position, opacity: Number(style.opacity),
      shift: [style.transform, style.translate].some((each) => !/^(none|matrix\(1, 0, 0, 1, 0, 0\))$/.test(each)) ? 9999
        : Math.max(0, ...offsets.map((each) => Math.abs(parseFloat(each) || 0)), ...margins.map((each) => -parseFloat(each) || 0)),
      has_ellipsis: style.textOverflow === "ellipsis" || style.webkitLineClamp !== "none" || style.maskImage !== "none",
      has_outline: isShown && (node.matches(OPAQUE) || style.boxShadow !== "none"
        || ["Left", "Right"].every((side) => parseFloat(style[`border${side}Width`]) && rgba(style[`border${side}Color`])[3])),
      has_picture: isShown && style.backgroundImage !== "none", tint: tintOf(style),
      colour: rgba(style.webkitTextFillColor), background: isShown ? rgba(style.backgroundColor) : [0, 0, 0, 0],
      is_exempt: moving.has(node) || style.clipPath !== "none" || style.clip !== "auto" || node.matches("[aria-hidden=true], [inert], :disabled"),
      is_control: isShown && node.matches(CONTROL), link: node.matches("a[href]") ? String(node.href).replace(`${location.origin}/`, "/") : "",
      is_dialog: isShown && node.matches("dialog, [role=dialog], [role=alertdialog], [aria-modal=true]"),
      is_menu: node.matches("[role=menu], [role=listbox], [role=tooltip], [popover]"),
      broken_image: isShown && node.localName === "img" && node.complete && !node.naturalWidth && isOwn(node.currentSrc)
        && !/\.svg|image\/svg/.test(failed.has(node) ? "" : node.currentSrc) ? node.currentSrc.replace(location.origin, "").slice(0, 200) : "",
      inline_style: node.getAttribute("style") ?? "",
    };
  };
  const failed = new WeakSet();  // an SVG with no size of its own has no natural width, yet it decodes

  const isHidden = (node, style) => {
    const {width, height} = node.getBoundingClientRect(), isCut = overflowOf(node, style).some((each) => each !== "visible");
    return !node.checkVisibility() || style.opacity < 0.05
      || (Math.min(width, height) <= SLIVER && (isCut || style.clip !== "auto" || style.clipPath !== "none"));
  };

  // Scrolls as a user could, until a point of the node is in mid-window. `scrolled` keeps where each box was.
  const scrolled = new Map();
  const reveal = (node, below = node.getBoundingClientRect().height / 2) => {
    for (const holder of lineage(node).slice(1)) {
      const isRoot = holder === holder.ownerDocument.scrollingElement;
      if (!isRoot && overflowOf(holder, styleOf(holder))[1] !== "scroll") continue;
      const top = !isRoot ? boxOf(holder)[1] : frameOf(holder) ? boxOf(frameOf(holder))[1] : 0;
      if (!scrolled.has(holder)) scrolled.set(holder, [holder.scrollLeft, holder.scrollTop]);
      scroll(holder, holder.scrollLeft, holder.scrollTop + boxOf(node)[1] + below - top - holder.clientHeight / 2);
    }
  };
  const scrollBack = () => { scrolled.forEach((place, holder) => scroll(holder, ...place)); scrolled.clear(); };

  // What takes the clicks at the control's centre, and at most of its other points.
  const lyingOver = (control) => {
    const rect = control.getClientRects()[0], root = control.getRootNode();
    if (!rect) return null;
    const over = ([x, y]) => {
      const point = [rect.x + rect.width * x, rect.y + rect.height * y], top = root.elementFromPoint(...point);
      const isItsOwn = lineage(top).some((each) => each === control || each.control === control);
      return !isItsOwn && root.elementsFromPoint(...point).includes(control) ? top : null;
    };
    const top = over([0.5, 0.5]);
    return top && [[0.2, 0.5], [0.8, 0.5], [0.5, 0.25], [0.5, 0.75]].filter(over).length >= 2 ? top : null;
  };
  const coverOf = (control) => {
    const [, top, , bottom] = boxOf(control);
    if (top >= 0 && bottom <= innerHeight && !lyingOver(control)) return null;
    reveal(control);  // out from under a bar that sticks to the window
    return lyingOver(control);
  };

  const rulesOf = (node) => {
    const within = (rules, outer) => [...rules].flatMap((rule) => {
      if (rule.media && !matchMedia(rule.media.mediaText).matches) return [];
      const selector = rule.selectorText?.replaceAll("&", `:is(${outer})`);
      let own = [];
      try { own = selector && node.matches(selector) ? [[rule.selectorText, rule.style.cssText]] : []; } catch { /* not a selector of elements */ }
      return [...own, ...(rule.styleSheet ? inSheet(rule.styleSheet) : within(rule.cssRules ?? [], selector ?? outer))];
    });
    const inSheet = (sheet) => { try { return within(sheet.cssRules, "*"); } catch { return []; /* of another origin */ } };
    const root = node.getRootNode();
    return [...[...root.styleSheets, ...root.adoptedStyleSheets].flatMap(inSheet), ["", node.style?.cssText ?? ""]].reverse();
  };

  const byPath = new Map();
  return {
    // Resolves when fonts and images are in, and the document has not changed for `quiet` milliseconds.
    async rest(quiet) {
      const pause = (time) => new Promise((done) => setTimeout(done, time));
      const isPending = (node) => node.localName === "img" && !(node.complete && node.naturalWidth);
      const images = descendants(document.documentElement).filter(isPending);
      const decoded = images.map((image) => Object.assign(image, {loading: "eager"}).decode().catch(() => failed.add(image)));
      await Promise.race([Promise.all([document.fonts.ready, ...decoded]), pause(2000)]);
      let changed = true;
      const observer = new MutationObserver(() => { changed = true; });
      observer.observe(document, {subtree: true, childList: true, attributes: true});
      for (let round = 0; changed && round < 5; round++) {
        changed = false;
        await pause(round ? Math.max(quiet, 50) : quiet);
      }
      observer.disconnect();
    },

    async read(quiet) {
      await this.rest(quiet);
      const root = document.documentElement, page = document.scrollingElement ?? root, moving = new Set();
      for (const animation of animations(descendants(root))) {
        try { animation.finish(); } catch { moving.add(animation.effect?.target); /* it never ends */ }
      }
      scrolled.set(page, [page.scrollLeft, page.scrollTop]);
      scroll(page, 0, 0);
      // A large page's survey takes longer to send than to make, so each style is sent once, and no empty fact.
      const elements = [], numbers = new Map(), styles = new Map();
      const walk = (node, parent, path) => {
        const style = styleOf(node);
        if (elements.length >= MOST_ELEMENTS || (style.display !== "contents" && isHidden(node, style))) return;
        numbers.set(node, elements.length);
        byPath.set(path, node);
        const facts = Object.entries(factsOf(node, style, moving)).filter(([, fact]) => fact || fact === 0);
        const values = STYLES.map((name) => style.getPropertyValue(name)).join("\n");
        if (!styles.has(values)) styles.set(values, styles.size);
        elements.push(Object.assign(Object.fromEntries(facts), {parent, path, style: styles.get(values)}));
        const children = childrenOf(node).filter((each) => each.nodeType === 1), counts = {};
        for (const child of children) {
          counts[child.localName] = (counts[child.localName] ?? 0) + 1;
          walk(child, numbers.get(node), `${path}/${child.localName}[${counts[child.localName]}]`);
        }
      };
      walk(root, -1, "");
      const controls = [...numbers].filter(([, number]) => elements[number].is_control);
      for (const [node, number] of controls.slice(0, MOST_HIT_TESTS)) {
        elements[number].covered_by = numbers.get(lineage(coverOf(node)).find((each) => numbers.has(each))) ?? -1;
      }
      scrollBack();
      const owner = styleOf(root).overflow === "visible" && document.body ? document.body : root;
      const spare = /hidden|clip/.test(styleOf(owner).overflowX) ? 0 : Math.max(0, page.scrollWidth - page.clientWidth);
      const scheme = styleOf(root).colorScheme;
      const isDark = /dark/.test(scheme) && (!/light/.test(scheme) || matchMedia("(prefers-color-scheme: dark)").matches);
      return JSON.stringify({
        elements, width: page.clientWidth, is_whole: elements.length < MOST_ELEMENTS, paper: isDark ? [18, 18, 18] : [255, 255, 255],
        styles: [...styles.keys()].map((values) => Object.fromEntries(values.split("\n").map((value, n) => [STYLES[n], value]))),
        untested_controls: Math.max(0, controls.length - MOST_HIT_TESTS),
        characters: document.body?.textContent.length ?? 0,
        scrolls: styleOf(document.body ?? root).direction === "rtl" ? [spare, 0] : [0, spare],
      });
    },

    node: (path) => byPath.get(path),
    // Returns the element's box in the window.
    reveal: ([path, below]) => { reveal(byPath.get(path), below); return boxOf(byPath.get(path)); },
    rules: (paths) => [...new Set(paths.flatMap((path) => lineage(byPath.get(path))))].flatMap(rulesOf),
    // Returns what to pass as `css` to undo it.
    restyle([path, css]) {
      const {style} = byPath.get(path), earlier = style.cssText;
      style.cssText = css.startsWith(";") ? earlier + css : css;
      return earlier;
    },
  };
})()
