// Shows what an address serves, with the ways to stop it being served.

import { actionButton } from "./actions.js";
import { change, encodePath, fileRoute } from "./api.js";
import { ask } from "./dialog.js";
import { h } from "./dom.js";
import { messageField } from "./fields.js";
import { facts } from "./format.js";
import { liveView } from "./live.js";
import { follow, resolve } from "./resolve.js";
import { note } from "./session.js";
import { takeDown } from "./takedowns.js";

/** @import { Outcome } from "./actions.js" */
/** @import { Child } from "./dom.js" */
/** @import { Resolved } from "./replies.js" */

/** @type {Record<Resolved["kind"], string>} */
const KINDS = {
  file: "a published file",
  dropped: "a dropped asset",
  versioned: "a versioned value",
  redirect: "a redirect",
  origin: "the origin's page",
  "not-found": "not found",
  "taken-down": "taken down",
};

/** @type {(path: string) => Promise<Outcome | null>} */
function withdraw(path) {
  const message = messageField();
  const details = [h("p", {}, "It stops being served now instead of after its day. Open pages that need it may break.")];
  const submit = async () => {
    // The same request would delete a live file.
    if ((await resolve(encodePath(path))).kind !== "dropped") throw new Error("It is no longer a dropped asset.");
    return { answer: await change("DELETE", fileRoute(path, note(message.read()))), text: `Withdrew ${path}.` };
  };
  const propose = () => ({ details, submit });
  return ask({ question: `Withdraw ${path}?`, verb: "Withdraw", propose, fields: [message.element] });
}

/** @type {(step: Resolved) => HTMLElement} */
const describe = ({ path, status, kind, why }) =>
  h("li", {}, h("code", {}, path), " ", h("b", {}, facts(status, KINDS[kind])), h("small", {}, why));

/** @type {(step: Resolved, subject?: string) => Child[]} */
function controls({ kind, path, file }, subject) {
  if (kind === "taken-down") return [h("a.action", { href: "#takedowns" }, "See the takedowns")];
  const hasContent = kind !== "not-found" && kind !== "redirect";
  const content = subject ?? (hasContent && (file ?? path));
  if (!content) return [];
  return [
    kind === "dropped" && file === content && actionButton("Withdraw", content, () => withdraw(content)),
    actionButton("Take down", content, () => takeDown(content)),
  ];
}

/**
 * @param {string} address
 * @param {string} [subject] The file that the controls act on. By default, it is whatever the address leads to.
 */
export function served(address, subject) {
  /** @param {Resolved[]} steps */
  const draw = (steps) => {
    const buttons = h("div.buttons", {}, ...controls(steps[steps.length - 1], subject));
    return [h("div.row.served", {}, h("ul", {}, ...steps.map(describe)), buttons)];
  };
  return liveView(() => follow(address), draw);
}
