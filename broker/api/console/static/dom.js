// Elements. Strings only ever become text nodes, so nothing from a packet can become markup.

/** `h("a.name", { href }, "text")`. `onclick` and the like listen; `--x` sets a CSS variable. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (value == null || value === false) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (name === "class") element.classList.add(value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

/** Replace an element's children. Null and false are left out, and lists are flattened. */
export function fill(element, ...children) {
  const kept = children.flat(Infinity).filter((child) => child != null && child !== false);
  element.replaceChildren(...kept);
  return element;
}

/** A link to another site, or only its words if the address is not http or https. */
export function outsideLink(address, words = address) {
  if (!/^https?:\/\//i.test(address)) return h("span", words);
  return h("a", { href: address, target: "_blank", rel: "noopener noreferrer" }, words);
}
