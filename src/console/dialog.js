// The question before a change. The dialog stays open until the change is made, so a refusal keeps what was typed.

import { Refusal, change } from "./api.js";
import { failure, h, setChildren } from "./dom.js";

/** @import { Child } from "./dom.js" */

/**
 * What the editor is shown, and what agreeing to exactly that does. `submit` gives null to leave the dialog open.
 * @template T
 * @typedef {{ details: Child[], submit: () => Promise<T | null> }} Proposal
 */
/**
 * @template T
 * @typedef {object} Question
 * @property {string} question
 * @property {string} verb
 * @property {() => Proposal<T> | Promise<Proposal<T>>} propose Called again if the site has changed meanwhile.
 * @property {Child[]} [fields] They follow the details, and outlast a new proposal.
 */

/** @type {(title: string, content: Child[], buttons: Child[]) => HTMLDialogElement} */
function showDialog(title, content, buttons) {
  const form = h("form", { method: "dialog" }, h("h2", {}, title), h("div.content", {}, ...content), ...buttons);
  const dialog = document.body.appendChild(h("dialog", { ariaLabel: title }, form));
  dialog.addEventListener("close", () => dialog.remove());
  dialog.showModal();
  return dialog;
}

/** @type {(dialog: HTMLDialogElement) => Promise<unknown>} */
const closing = (dialog) => new Promise((resolve) => dialog.addEventListener("close", resolve));

/** @type {(title: string, ...content: Child[]) => Promise<unknown>} Shows something until the editor closes it. */
export const tell = (title, ...content) =>
  closing(showDialog(title, content, [h("div.buttons", {}, h("button.primary", {}, "Done"))]));

/**
 * Asks in a modal dialog. Focus begins on Cancel, unless a field has `autofocus`.
 * @template T
 * @param {Question<T>} options
 * @returns {Promise<T | null>} What `submit` gave, or null if the editor cancelled.
 */
export async function ask({ question, verb, propose, fields = [] }) {
  let proposal = await propose();
  const details = h("div.content", {}, ...proposal.details);
  const problem = h("div.refusal");
  const cancel = h("button", { type: "button", autofocus: true, onclick: () => dialog.close() }, "Cancel");
  const agree = h("button.primary", {}, verb);
  const dialog = showDialog(question, [details, ...fields], [problem, h("div.buttons", {}, cancel, agree)]);

  const explain = async (/** @type {unknown} */ error) => {
    let reason = error;
    if (error instanceof Refusal && (error.status === 409 || error.status === 412)) {
      try {
        proposal = await propose();
        setChildren(details, proposal.details);
      } catch (obstacle) {
        reason = obstacle;
      }
    }
    problem.replaceChildren(failure(reason));
  };
  /** @type {Promise<T | null> | null} */
  let submission = null;
  dialog.onsubmit = async (event) => {
    event.preventDefault();
    if (agree.ariaBusy) return;
    agree.ariaBusy = "true";
    problem.replaceChildren();
    try {
      submission = proposal.submit();
      if ((await submission) !== null) return dialog.close();
    } catch (error) {
      if (dialog.open) await explain(error);
    }
    submission = null;
    agree.ariaBusy = null;
  };
  // Cancelling cannot call back a request that is under way, so its outcome is still reported.
  await closing(dialog);
  return submission;
}

/**
 * Posts a change that takes `force`. If only that would let it through, the editor is shown why, and asked again.
 * @param {string} route
 * @param {object} body
 * @returns {Promise<any>} The answer, or null if the editor declined.
 */
export async function postOrForce(route, body) {
  try {
    return await change("POST", route, body);
  } catch (error) {
    if (!(error instanceof Refusal && error.status === 409 && /\bforce\b/.test(error.message))) throw error;
    const submit = () => change("POST", route, { ...body, force: true });
    const details = [h("p", {}, error.message)];
    return ask({ question: "Override this safeguard?", verb: "Force it", propose: () => ({ details, submit }) });
  }
}
