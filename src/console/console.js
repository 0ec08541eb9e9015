// The console's entry point: asks for the token, and shows the panel that the address's fragment names.

import { get, setToken } from "./api.js";
import { audit } from "./audit.js";
import { $, fill, h, quiet } from "./dom.js";
import { drafts } from "./drafts.js";
import { files } from "./files.js";
import { flags } from "./flags.js";
import { facts, who } from "./format.js";
import { purge } from "./purge.js";
import { refresh, refreshOnReturn, refreshStatus } from "./refresh.js";
import { releases } from "./releases.js";
import { beginSession, isConfined, may, rememberedName } from "./session.js";
import { settings } from "./settings.js";
import { takedowns } from "./takedowns.js";
import { tokens } from "./tokens.js";
import { usage } from "./usage.js";
import { values } from "./values.js";

/** @import { Render } from "./dom.js" */
/** @import { Status } from "./replies.js" */

/** @type {{ name: string, title?: string, render: Render, isAllowed: () => boolean }[]} */
const PANELS = [
  { name: "Releases", render: releases, isAllowed: () => may("publish") },
  { name: "Drafts", render: drafts, isAllowed: () => may("publish", "preview") },
  { name: "Files", render: files, isAllowed: () => may("publish") },
  { name: "Takedowns", render: takedowns, isAllowed: () => may("publish") },
  { name: "Values", title: "Versioned values", render: values, isAllowed: () => may("publish") && !isConfined() },
  { name: "Flags", render: flags, isAllowed: () => may("flags") },
  { name: "Purge", title: "Purge the origin cache", render: purge, isAllowed: () => may("publish", "purge") },
  { name: "Usage", title: "Usage today", render: usage, isAllowed: () => may("admin") },
  { name: "Settings", title: "History of the settings", render: settings, isAllowed: () => may("admin") },
  { name: "Tokens", render: tokens, isAllowed: () => may("admin") },
  { name: "Audit", title: "Audit log", render: audit, isAllowed: () => may("admin") },
];

/** @type {(panel: { name: string }) => string} */
const fragmentOf = ({ name }) => `#${name.toLowerCase()}`;

const allowedPanels = () => PANELS.filter((panel) => panel.isAllowed());

function showPanel() {
  refreshStatus();
  const panel = allowedPanels().find((other) => fragmentOf(other) === location.hash) ?? allowedPanels()[0];
  if (!panel) return $("panel").replaceChildren(quiet("This token may read the status, and use no panel."));
  for (const link of $("panels").children) link.ariaCurrent = link.hash === fragmentOf(panel) ? "page" : null;
  // On a phone the links scroll sideways.
  $("panels").querySelector("[aria-current]").scrollIntoView({ block: "nearest", inline: "center" });
  // Each visit has an element of its own, so a late answer cannot draw over another panel.
  const content = h("div.content", {}, quiet("Loading…"));
  $("panel").replaceChildren(h("h2", {}, panel.title ?? panel.name), content);
  fill(content, panel.render);
}

/** @param {Status} status */
function openConsole({ token }) {
  const author = $("author").value.trim();
  beginSession(token, author);
  $("site").textContent = facts(location.host, who({ author, actor: token.name }), token.source, token.prefix);
  $("panels").replaceChildren(...allowedPanels().map((panel) => h("a", { href: fragmentOf(panel) }, panel.name)));
  for (const id of ["unlock", "tools", "panels", "panel", "bar"]) $(id).hidden = id === "unlock";
  onhashchange = showPanel;
  refreshOnReturn();
  showPanel();
  $("panels").querySelector("[aria-current]")?.focus();
}

$("site").textContent = location.host;
$("author").value = rememberedName();
$("lock").onclick = () => location.reload();
$("refresh").onclick = refresh;

$("unlock").onsubmit = async (/** @type {Event} */ event) => {
  event.preventDefault();
  const token = $("token").value.trim();
  $("token").value = "";
  $("refusal").textContent = "";
  try {
    setToken(token);
    openConsole(await get("status"));
  } catch (error) {
    setToken("");
    $("refusal").textContent = /** @type {Error} */ (error).message;
  }
};

// Going back must not bring an open console out of the browser's page cache.
addEventListener("pageshow", (event) => event.persisted && location.reload());
