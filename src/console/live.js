// Keeps what is on the screen current. A live element reads its data again whenever the console refreshes, and is
// redrawn only where that data has changed, so a refresh closes nothing and loses nothing that was typed.

import { $, failure, h, setChildren } from "./dom.js";

/** @import { Child } from "./dom.js" */

/** @type {WeakMap<Element, () => Promise<void>>} */
const updates = new WeakMap();

/**
 * Shows `content`, and calls `apply` with what `read` gives: now, and at each `update`. A read that fails leaves the
 * content as it was, under the reason. A slow read cannot overwrite a later one.
 * @template T
 * @param {HTMLElement} content
 * @param {() => Promise<T>} read
 * @param {(data: T) => void} apply
 */
export async function updatable(content, read, apply) {
  const problem = h("div");
  let newestRead = 0;
  const update = async () => {
    const thisRead = ++newestRead;
    try {
      const data = await read();
      if (thisRead !== newestRead) return;
      apply(data);
      problem.replaceChildren();
    } catch (error) {
      if (thisRead === newestRead) problem.replaceChildren(failure(error));
    }
  };
  await update();
  return { element: /** @type {HTMLElement} */ (h("div", {}, problem, content)), update };
}

/** @type {(view: Awaited<ReturnType<typeof updatable>>) => HTMLElement} Updates a view at each refresh. */
export function keepCurrent({ element, update }) {
  element.dataset.live = "";
  updates.set(element, update);
  return element;
}

/**
 * An element that is drawn again whenever its data has changed.
 * @template T
 * @param {() => Promise<T>} read
 * @param {(data: T) => Child[] | Promise<Child[]>} draw
 */
export async function liveView(read, draw) {
  const content = h("div.content");
  let shown = "";
  const readChange = async () => {
    const data = await read();
    const json = JSON.stringify(data);
    return json === shown ? null : { json, children: await draw(data) };
  };
  const view = await updatable(content, readChange, (change) => {
    if (!change) return;
    shown = change.json;
    setChildren(content, change.children);
  });
  return keepCurrent(view);
}

/** Updates every live element that is showing. */
export async function updatePanel() {
  const elements = [...$("panel").querySelectorAll("[data-live]")];
  await Promise.all(elements.map((element) => updates.get(element)?.()));
}
