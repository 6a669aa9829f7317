// Builds elements, and brings the page in line with them. A string is only ever a text node.

const SVG = new Set(["svg", "path"]);

/** `h("td.number", {title, onclick}, ...children)`. `key` lets focus follow a thing that moves. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  element.props = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(element.props)) {
    if (value === undefined || value === null || value === false || name === "explore") continue;
    if (name.startsWith("on")) element[name] = value;
    else if (name === "style") for (const pair of Object.entries(value)) element.style.setProperty(...pair);
    else element.setAttribute(name === "key" ? "data-key" : name, value === true ? "" : value);
  }
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

/** Changes only what differs, so that focus, scrolling and selected text survive. */
export function update(root, ...children) {
  const focused = document.activeElement;
  const key = focused.dataset?.key;
  const within = focused.closest("section")?.dataset.key;
  patchChildren(root, h("div", ...children));
  if (key && document.activeElement.dataset?.key !== key) {
    (byKey(key) ?? byKey(within))?.focus({ preventScroll: true });
  }
}

export function byKey(key) {
  return document.querySelector(`[data-key="${CSS.escape(key)}"]`);
}

function patchChildren(parent, wanted) {
  const present = [...parent.childNodes];
  const fresh = [...wanted.childNodes];
  const keyed = new Set(fresh.map((node) => node.dataset?.key));
  const spare = present.filter((node) => !node.dataset?.key);
  const kept = fresh.map((node) => {
    const key = node.dataset?.key;
    const old = key ? present.find((each) => each.dataset?.key === key) : spare.shift();
    if (old?.nodeName === node.nodeName) return patch(old, node);
    old?.remove();
    return node;
  });
  for (const node of present) if (!keyed.has(node.dataset?.key)) node.remove();
  for (const node of spare) node.remove();
  let next = parent.firstChild;
  for (const node of kept) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function patch(old, node) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== node.data) old.data = node.data;
    return old;
  }
  for (const name of old.getAttributeNames()) if (!node.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of node.attributes) {
    if (old.getAttribute(name) === value) continue;
    if (name === "style") old.style.cssText = value; // The page's policy refuses the attribute.
    else old.setAttribute(name, value);
  }
  for (const name in { ...old.props, ...node.props }) if (name.startsWith("on")) old[name] = node[name];
  old.props = node.props;
  const chosen = node.value;
  patchChildren(old, node);
  if (old.nodeName === "SELECT" && old.value !== chosen) old.value = chosen;
  return old;
}
