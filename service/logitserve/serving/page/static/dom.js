// Names and values reach the page only as text nodes and properties, never as markup.
export const byId = (id) => document.getElementById(id);

export function element(name, properties = {}, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

export function showText(node, text) {
  node.textContent = text;
  node.hidden = !text;
}
