// The console's entry point: asks for the token, and shows the panel that the address's fragment names.

import { get, setToken } from "./api.js";
import { $, fill, h, quiet } from "./dom.js";
import { drafts } from "./drafts.js";
import { files } from "./files.js";
import { flags } from "./flags.js";
import { purge } from "./purge.js";
import { releases } from "./releases.js";
import { showStatus } from "./status.js";
import { usage } from "./usage.js";
import { values } from "./values.js";

/**
 * Reads what a panel shows, and builds it. `reload` does so again.
 * @typedef {(reload: () => Promise<void>) => Promise<import("./dom.js").Child[]>} Panel
 */

/** @type {[name: string, title: string, panel: Panel][]} */
const PANELS = [
  ["Releases", "Releases", releases],
  ["Drafts", "Drafts", drafts],
  ["Files", "Files", files],
  ["Values", "Versioned values", values],
  ["Flags", "Flags", flags],
  ["Purge", "Purge the origin cache", purge],
  ["Usage", "Usage today", usage],
];

const links = PANELS.map(([name]) => h("a", { href: `#${name.toLowerCase()}` }, name));

function showPanel() {
  const current = links.find((link) => link.hash === location.hash) ?? links[0];
  for (const link of links) link.ariaCurrent = link === current ? "page" : null;
  const [, title, panel] = PANELS[links.indexOf(current)];
  // Each visit has an element of its own, so a late answer cannot draw over another panel.
  const content = h("div.content", {}, quiet("Loading…"));
  /** @type {() => Promise<void>} */
  const load = async () => (content.isConnected ? fill(content, () => panel(load)) : undefined);
  $("panel").replaceChildren(h("h2", {}, title), content);
  load();
}

$("site").textContent = location.host;
$("panels").append(...links);
$("lock").onclick = () => location.reload();
$("refresh").onclick = () => {
  showStatus();
  showPanel();
};

$("unlock").onsubmit = async (/** @type {Event} */ event) => {
  event.preventDefault();
  const token = $("token").value.trim();
  $("token").value = $("refusal").textContent = "";
  try {
    setToken(token);
    showStatus(await get("status"));
  } catch (error) {
    setToken("");
    $("refusal").textContent = /** @type {Error} */ (error).message;
    return;
  }
  for (const id of ["unlock", "tools", "panels", "panel", "bar"]) $(id).hidden = id === "unlock";
  onhashchange = showPanel;
  showPanel();
  links.find((link) => link.ariaCurrent).focus();
};

// Going back must not bring an open console out of the browser's page cache.
addEventListener("pageshow", (event) => event.persisted && location.reload());
