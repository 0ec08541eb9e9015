// What the three kinds of restore share: of a release, of one file and of a versioned value.

import { confirmed } from "./actions.js";
import { Refusal, change } from "./api.js";
import { h } from "./dom.js";

/** The field for the message that a restore leaves in the history. */
export function messageField() {
  const input = h("input", { maxLength: 250 });
  return { label: h("label.field", {}, "Why (optional)", input), read: () => input.value.trim() || undefined };
}

/**
 * Sends a rollback. If it would publish something that was only ever private, the editor is asked again.
 * @param {object} body
 * @returns {Promise<any>} The answer, or null if the editor declined.
 */
export async function rollBack(body) {
  try {
    return await change("POST", "rollback", body);
  } catch (error) {
    if (!(error instanceof Refusal && error.status === 409 && /\bforce\b/.test(error.message))) throw error;
    const isForced = await confirmed("Publish what was private?", "Publish it", h("p", {}, error.message));
    return isForced ? change("POST", "rollback", { ...body, force: true }) : null;
  }
}
