// The Files panel: what an address serves, a search of the files, and each file's history.

import { isAddress } from "./addresses.js";
import { encodePath } from "./api.js";
import { disclosure, fill, h, quiet } from "./dom.js";
import { VERBATIM } from "./fields.js";
import { expiry, facts, size } from "./format.js";
import { fileHistory } from "./history.js";
import { liveList } from "./lists.js";
import { repeatableSearch } from "./search.js";
import { served } from "./served.js";

/** @import { Found } from "./search.js" */

/** It outlasts the panel, so the search is still there after a visit to another. */
const input = h("input", { type: "search", ariaLabel: "Search the files", ...VERBATIM });

/** @param {Found} file */
function row({ path, source, size: bytes, expires, removedIn }) {
  const removal = removedIn && `removed in release ${removedIn}`;
  const about = facts(source, bytes !== undefined && size(bytes), expiry(expires), removal);
  const summary = [h("code", {}, path), h("small", {}, about)];
  const render = () => Promise.all([served(encodePath(path), path), fileHistory(path)]);
  return h("li.item", {}, disclosure(summary, render));
}

function results() {
  const query = input.value.trim();
  const ifEmpty = "No file matches, live or removed.";
  const list = liveList({ read: repeatableSearch(query), count: 20, row, id: ({ path }) => path, ifEmpty });
  return Promise.all([isAddress(query) && served(query), list]);
}

export async function files() {
  const found = h("div.content");
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    fill(found, results);
  };
  await fill(found, results);
  return [
    h("form.row", { role: "search", onsubmit }, input, h("button", {}, "Search")),
    quiet("Type part of a path, or paste an address to see what it serves and why."),
    found,
  ];
}
