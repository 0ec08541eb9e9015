// The operations of docs/openapi.json, and a validator for any schema in it or in docs/settings.schema.json.
import { readFileSync } from "node:fs";
import Ajv from "ajv/dist/2020.js";

const read = (name) => JSON.parse(readFileSync(new URL(`../../docs/${name}`, import.meta.url), "utf8"));
export const openapi = read("openapi.json");
export const settingsSchema = read("settings.schema.json");

export const operations = Object.entries(openapi.paths).flatMap(([path, methods]) =>
  Object.entries(methods).map(([method, operation]) => ({
    ...operation,
    path,
    method: method.toUpperCase(),
    parameters: (operation.parameters ?? []).map(resolve),
  })),
);

/** What a `$ref` within the document points at. */
export function resolve(node) {
  return node?.$ref
    ? node.$ref
        .split("/")
        .slice(1)
        .reduce((parent, name) => parent[name], openapi)
    : node;
}

/**
 * A validator. With `closed`, an object with listed members may hold no others: clients must allow more, but the
 * document must list all that the Worker sends today.
 */
export function validator(schema, { closed = false } = {}) {
  const close = (_, node) =>
    closed && node?.type === "object" && node.properties ? { additionalProperties: false, ...node } : node;
  const ajv = new Ajv({ keywords: ["components"], allowUnionTypes: true }).addSchema(
    settingsSchema,
    "settings.schema.json",
  );
  return ajv.compile(JSON.parse(JSON.stringify({ ...schema, components: openapi.components }), close));
}
