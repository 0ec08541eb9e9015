/**
 * The value of a public flag, by OpenFeature's remote evaluation protocol. Any OFREP provider can do the same.
 * A visitor's session, if there is one, supplies the context.
 * @template T
 * @param {string} key
 * @param {T} fallback For a flag that is disabled or missing.
 * @returns {Promise<T>}
 */
export async function flag(key, fallback) {
  const reply = await fetch(`/_newsstand/ofrep/v1/evaluate/flags/${key}`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ context: {} }),
  });
  return (await reply.json()).value ?? fallback;
}
