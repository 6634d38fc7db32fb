// Building and updating the page. Text only ever becomes text nodes, so nothing that users wrote can be markup.

export const byId = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

export const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Changes only what differs, so that focus, selection and scrolling survive each refresh.
// An element with a `data-key` never turns into one with another, so a focused button keeps its meaning.
export function show(parent, ...children) {
  update(parent, h("div", {}, children));
}

function update(old, wanted) {
  const oldChildren = [...old.childNodes];
  const wantedChildren = [...wanted.childNodes];
  wantedChildren.forEach((child, index) => {
    const current = oldChildren[index];
    if (!current) old.append(child);
    else if (current.nodeName !== child.nodeName || current.dataset?.key !== child.dataset?.key) {
      current.replaceWith(child);
    } else if (current.isEqualNode(child)) return;
    else if (child.nodeType === Node.TEXT_NODE) current.data = child.data;
    else {
      if (current.open) child.open = true; // details that the reader has opened
      for (const name of current.getAttributeNames()) if (!child.hasAttribute(name)) current.removeAttribute(name);
      for (const { name, value } of child.attributes) current.setAttribute(name, value);
      update(current, child);
    }
  });
  oldChildren.slice(wantedChildren.length).forEach((child) => child.remove());
}
