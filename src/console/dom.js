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
const failure = (error) => h("p.failed", { role: "alert" }, error.message);

/** @type {WeakMap<HTMLElement, object>} */
const newestFill = new WeakMap();

/**
 * Replaces an element's children with what `render` gives, or with why it failed. A slow call cannot overwrite a
 * later one, and keyboard focus that was inside stays on the element.
 * @type {(element: HTMLElement, render: Render) => Promise<void>}
 */
export async function fill(element, render) {
  const call = {};
  newestFill.set(element, call);
  const children = await Promise.resolve()
    .then(render)
    .catch((error) => [failure(error)]);
  if (newestFill.get(element) !== call) return;
  const hadFocus = element.contains(document.activeElement);
  element.replaceChildren(...present(children));
  if (hadFocus) Object.assign(element, { tabIndex: -1 }).focus({ preventScroll: true });
}

/**
 * A disclosure that loads its content each time it is opened. `render` is given a function that loads it again.
 * @type {(summary: Child[], render: (reload: () => Promise<void>) => ReturnType<Render>) => HTMLElement}
 */
export function disclosure(summary, render) {
  const content = h("div.content");
  /** @type {() => Promise<void>} */
  const load = () => fill(content, () => render(load));
  const ontoggle = () => {
    content.replaceChildren(quiet("Loading…"));
    if (details.open) load();
  };
  const details = h("details", { ontoggle }, h("summary", {}, ...summary), content);
  return details;
}

/**
 * A list that shows `count` rows at a time, so that its length costs neither scrolling nor Tab stops.
 * @template T
 * @param {Iterable<T> | AsyncIterable<T>} source
 * @param {number} count
 * @param {(item: T) => HTMLElement} row
 * @param {string} [ifEmpty]
 * @returns {Promise<HTMLElement>}
 */
export async function pagedList(source, count, row, ifEmpty = "") {
  const iterator = (async function* () {
    yield* source;
  })();
  let next = await iterator.next();
  if (next.done) return quiet(ifEmpty);
  const list = h("ul");
  const extend = async () => {
    for (let n = 0; n < count && !next.done; n++, next = await iterator.next()) list.append(row(next.value));
    more.hidden = next.done;
  };
  const onclick = async () => {
    const shown = list.children.length;
    more.hidden = true;
    await extend().catch((error) => more.replaceWith(failure(error)));
    Object.assign(list.children[shown], { tabIndex: -1 }).focus();
  };
  const more = h("button.more", { type: "button", onclick }, "Show more");
  await extend();
  return h("div.list", {}, list, more);
}

/**
 * A value. A long one shows its beginning, and opens to show all of it.
 * @type {(text: string) => HTMLElement}
 */
export const longText = (text) =>
  text.length <= SHORT_TEXT
    ? h("code.value", {}, text)
    : disclosure([h("code.value", {}, `${text.slice(0, SHORT_TEXT / 2)}…`)], () => [h("pre", { tabIndex: 0 }, text)]);
