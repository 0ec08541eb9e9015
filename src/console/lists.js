// Lists that show a few rows at a time, so that their length costs neither scrolling nor Tab stops.

import { focusOn, h, quiet } from "./dom.js";
import { keepCurrent, updatable } from "./live.js";

/**
 * @template T
 * @typedef {object} List
 * @property {() => Iterable<T> | AsyncIterable<T> | Promise<Iterable<T>>} read
 * @property {number} count How many rows are shown at first, and added by "Show more".
 * @property {(item: T) => HTMLElement} row Draws an item from its data alone, since a row lasts as long as that data.
 * @property {(item: T) => unknown} [id] Lets a redrawn row stay open, and keep the focus.
 * @property {string} [ifEmpty]
 */
/** @typedef {{ id: unknown, json: string, element: HTMLElement }} Row */

/**
 * Carries over to a redrawn row whether it was open, and which of its controls had the focus.
 * @type {(old: HTMLElement, row: HTMLElement, focused: Element | null) => void}
 */
function succeed(old, row, focused) {
  if (old.querySelector("details")?.open) row.querySelector("details")?.setAttribute("open", "");
  if (!focused || !old.contains(focused)) return;
  const controls = /** @type {HTMLElement[]} */ ([...row.querySelectorAll(focused.localName)]);
  const same = controls.find((control) => control.ariaLabel === focused.ariaLabel);
  same?.focus({ preventScroll: true });
}

/**
 * Makes `rows` the children of `list`. A row that stays is not moved, which would cost it its focus and scrolling.
 * @type {(list: HTMLElement, oldRows: Row[], rows: Row[]) => void}
 */
function replaceRows(list, oldRows, rows) {
  const focused = document.activeElement;
  const hadFocus = list.contains(focused);
  const gone = oldRows.filter((old) => !rows.includes(old));
  for (const old of gone) old.element.remove();
  for (const [n, { element }] of rows.entries())
    if (list.children[n] !== element) list.insertBefore(element, list.children[n] ?? null);
  for (const old of gone) {
    const successor = rows.find(({ id }) => id !== undefined && id === old.id);
    if (successor) succeed(old.element, successor.element, focused);
  }
  if (hadFocus && !list.contains(document.activeElement)) focusOn(list);
}

/**
 * @template T
 * @param {List<T>} options
 */
async function listView({ read, count, row, id, ifEmpty = "" }) {
  let limit = count;
  /** @type {Row[]} */
  let rows = [];
  const readItems = async () => {
    /** @type {T[]} */
    const items = [];
    for await (const item of await read()) if (items.push(item) > limit) break;
    return items;
  };
  const show = (/** @type {T[]} */ items) => {
    const unused = [...rows];
    const newRows = items.slice(0, limit).map((item) => {
      const json = JSON.stringify(item);
      const kept = unused.findIndex((old) => old.json === json);
      return kept < 0 ? { id: id?.(item), json, element: row(item) } : unused.splice(kept, 1)[0];
    });
    replaceRows(list, rows, newRows);
    rows = newRows;
    empty.hidden = items.length > 0;
    more.hidden = items.length <= limit;
  };
  const showMore = async () => {
    const shown = rows.length;
    limit = shown + count;
    await view.update();
    if (rows[shown]) focusOn(rows[shown].element);
  };
  const list = h("ul");
  const empty = Object.assign(quiet(ifEmpty), { hidden: true });
  const more = h("button.more", { type: "button", hidden: true, onclick: showMore }, "Show more");
  const view = await updatable(h("div.list", {}, list, empty, more), readItems, show);
  return view;
}

/** @type {<T>(options: List<T>) => Promise<HTMLElement>} A list of something that does not change. */
export const pagedList = async (options) => (await listView(options)).element;

/** @type {<T>(options: List<T>) => Promise<HTMLElement>} A list that is read again at each refresh. */
export const liveList = async (options) => keepCurrent(await listView(options));
