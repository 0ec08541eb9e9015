// An isolate's memory over a long run of mixed requests, then under large downloads, as `GET status` reports it.
import assert from "node:assert/strict";
import { SECRETS } from "../tests/miniflare/harness.mjs";
import { load, table, whole } from "./measure.mjs";

const DOWNLOADS = 20;
const FILM_BYTES = 25 << 20;

/** @param {import("./measure.mjs").Bench} bench */
export async function memory({ effort: { seconds, files, soak }, siteOf }) {
  const count = Math.max(...files);
  const site = await siteOf(count);
  await site.must("PUT", "files/film", Buffer.alloc(FILM_BYTES, "f"), { "content-type": "video/mp4" });
  await site.restart();
  const [visitor] = site.others;

  /** @type {string[][]} */
  const rows = [];
  const sample = async (/** @type {string} */ label) => {
    const { wasm, bodies, pages } = (await visitor.must("GET", "status")).memory;
    rows.push([label, ...[wasm, bodies, pages, wasm + bodies + pages].map((bytes) => (bytes / 1e6).toFixed(1))]);
  };

  await visitor.get("/page");
  await sample("1 request");
  for (let done = 0, seed = 1; done < soak; seed++) {
    const args = [`${seed}`, `${count}`, SECRETS.APP_TOKEN];
    done += (await load(visitor.url, { seconds, script: "mixed.lua", args })).requests;
    if (done >= Math.min(soak, (soak / 10) * rows.length)) await sample(`${whole(done)} requests`);
  }

  const replies = await Promise.all(Array.from({ length: DOWNLOADS }, () => fetch(new URL("/film", visitor.url))));
  await sample(`${DOWNLOADS} downloads of 25 MiB have begun`);
  await Promise.all(replies.map(async (reply) => assert.equal((await reply.arrayBuffer()).byteLength, FILM_BYTES)));
  await sample("They have ended");

  table(`Megabytes held by one isolate of a site of ${whole(count)} files.`, [
    ["After", "wasm", "Bodies", "Origin pages", "Total"],
    ...rows,
  ]);
}
