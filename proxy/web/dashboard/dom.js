// Build elements, and bring the page up to date without replacing what the reader is using.

/** An element such as `h("p.quiet", {id}, "text", child)`. Strings only ever become text. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  if (classes.length) node.className = classes.join(" ");
  for (const [name, value] of Object.entries(attributes)) {
    if (isPresent(value)) set(node, name, value);
  }
  for (const child of children.flat(Infinity).filter(isPresent)) node.append(child);
  return node;
}

/** Make the children of `parent` like `wanted`. They are matched by `data-key`, else in order. */
export function patch(parent, wanted) {
  const spare = Map.groupBy(parent.childNodes, identity);
  const nodes = wanted.map((node) => {
    const old = spare.get(identity(node))?.shift();
    return old ? update(old, node) : node;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function update(old, node) {
  if (old.isEqualNode(node)) return old;
  if (old.nodeType === Node.TEXT_NODE) return Object.assign(old, { data: node.data });
  // The reader decides what is open.
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !node.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of node.attributes) {
    if (name !== "open" && old.getAttribute(name) !== value) set(old, name, value);
  }
  patch(old, [...node.childNodes]);
  return old;
}

function set(node, name, value) {
  // The Content-Security-Policy forbids the style attribute, but not the style object.
  if (name === "style") node.style.cssText = value;
  else node.setAttribute(name, value);
}

const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;
const isPresent = (value) => value !== false && value != null;
