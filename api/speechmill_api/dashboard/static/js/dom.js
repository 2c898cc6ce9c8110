// Making elements, and bringing those on the page up to date. A string is only ever a text node.

const SVG_TAGS = new Set(["svg", "path"]);
const EVENTS = ["onclick", "onchange"];

export function h(tag, attributes, ...children) {
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (value == null || value === false) continue;
    if (name.startsWith("on")) element[name] = value;
    // The content security policy refuses the attribute, but not this.
    else if (name === "style") element.style.cssText = value;
    else element.setAttribute(name, value === true ? "" : value);
  }
  for (const child of nodes(children)) element.append(child);
  return element;
}

/**
 * Make `region` hold these children, changing only what differs, so that focus and selected text
 * outlive an update. Elements are matched by `data-key`, or else by order. A handler may end up on
 * an older element than it was made for, so it must use `event.currentTarget`.
 */
export function show(region, ...children) {
  const focused = region.contains(document.activeElement) ? document.activeElement : null;
  mend(region, nodes(children));
  if (!focused || focused === document.activeElement) return;
  if (!focused.isConnected) region.tabIndex = -1;
  (focused.isConnected ? focused : region).focus({ preventScroll: true });
}

function nodes(children) {
  return children
    .flat(Infinity)
    .filter((child) => child != null && child !== false && child !== "")
    .map((child) => (child instanceof Node ? child : document.createTextNode(child)));
}

function mend(parent, wanted) {
  const keyOf = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;
  const spare = new Map();
  for (const node of parent.childNodes) {
    if (!spare.has(keyOf(node))) spare.set(keyOf(node), []);
    spare.get(keyOf(node)).push(node);
  }
  const kept = wanted.map((node) => {
    const old = spare.get(keyOf(node))?.shift();
    return old ? copy(node, old) : node;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const node of kept) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function copy(from, to) {
  if (from.nodeType === Node.TEXT_NODE) {
    if (to.data !== from.data) to.data = from.data;
    return to;
  }
  for (const name of to.getAttributeNames()) if (!from.hasAttribute(name)) to.removeAttribute(name);
  for (const { name, value } of from.attributes) {
    if (to.getAttribute(name) === value) continue;
    if (name === "style") to.style.cssText = value;
    else to.setAttribute(name, value);
  }
  for (const name of EVENTS) to[name] = from[name];
  mend(to, [...from.childNodes]);
  return to;
}
