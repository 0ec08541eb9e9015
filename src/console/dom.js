// Builds elements. Whatever the API returns enters the page as text nodes, never as markup.

/** @typedef {Node | string | false | null | undefined} Child A child that is false, null or undefined is left out. */
/** @typedef {() => Child[] | Promise<Child[]>} Render */

const SHORT_TEXT = 120;

/** @type {(id: string) => any} */
export const $ = (id) => document.getElementById(id);

/** @type {(children: Child[]) => (Node | string)[]} */
const present = (children) => /** @type {any} */ (children.filter(Boolean));

/**
 * An element, from `tag.class.class`, its properties and its children.
 * @type {(selector: string, properties?: object, ...children: Child[]) => any}
 */
export function h(selector, properties, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = Object.assign(document.createElement(tag), { className: classes.join(" ") }, properties);
  element.append(...present(children));
  return element;
}

/** @type {(text: string) => HTMLElement} */
export const quiet = (text) => h("p.quiet", {}, text);

/** @type {(error: any) => HTMLElement} */
export const failure = (error) => h("p.failed", { role: "alert" }, error.message);

/** @type {(element: Element) => void} Gives the keyboard a place to go on from, without adding a Tab stop. */
export function focusOn(element) {
  const target = Object.assign(/** @type {HTMLElement} */ (element), { tabIndex: -1 });
  target.focus({ preventScroll: true });
}

/**
 * Replaces an element's children. Keyboard focus that was inside stays on the element.
 * @type {(element: HTMLElement, children: Child[]) => void}
 */
export function setChildren(element, children) {
  const hadFocus = element.contains(document.activeElement);
  element.replaceChildren(...present(children));
  if (hadFocus) focusOn(element);
}

/** @type {WeakMap<HTMLElement, object>} */
const newestFill = new WeakMap();

/**
 * Gives an element what `render` builds, or why it failed. A slow call cannot overwrite a later one.
 * @type {(element: HTMLElement, render: Render) => Promise<void>}
 */
export async function fill(element, render) {
  const call = {};
  newestFill.set(element, call);
  const children = await Promise.resolve()
    .then(render)
    .catch((error) => [failure(error)]);
  if (newestFill.get(element) === call) setChildren(element, children);
}

/**
 * A disclosure that loads its content each time it is opened.
 * @type {(summary: Child[], render: Render) => HTMLElement}
 */
export function disclosure(summary, render) {
  const content = h("div.content");
  const ontoggle = () => {
    content.replaceChildren(quiet("Loading…"));
    if (details.open) fill(content, render);
  };
  const details = h("details", { ontoggle }, h("summary", {}, ...summary), content);
  return details;
}

/**
 * A value. A long one shows its beginning, and opens to show all of it.
 * @type {(text: string) => HTMLElement}
 */
export const longText = (text) =>
  text.length <= SHORT_TEXT
    ? h("code.value", {}, text)
    : disclosure([h("code.value", {}, `${text.slice(0, SHORT_TEXT / 2)}…`)], () => [h("pre", { tabIndex: 0 }, text)]);
