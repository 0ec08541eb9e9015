// The table of media types, against the `mime` package that Wrangler uses for Static Assets.
// After upgrading that package, run this file with UPDATE=1 to generate the table again.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import test from "node:test";
import mime from "mime";
import { ROOT, eachOf, startWorker } from "./harness.mjs";

const TABLE = join(ROOT, "crates/http/src/media_types.txt");

const withCharset = (type) => (type.startsWith("text/") ? `${type}; charset=utf-8` : type);
const extensions = [...mime._getTestState().types.keys()].sort();

test("the table is what the package gives", () => {
  const byType = Map.groupBy(extensions, (extension) => withCharset(mime.getType(extension)));
  const table = [...byType.keys()].sort().map((type) => `${byType.get(type).join(" ")}\t${type}\n`);
  if (process.env.UPDATE) writeFileSync(TABLE, table.join(""));
  assert.equal(readFileSync(TABLE, "utf8"), table.join(""));
});

test("a published file gets the type that Static Assets gives it", async (t) => {
  const site = await startWorker(t);
  const sample = ["vcf", "apk", "kml", "gpx", "heic", "mkv", "odt", "7z", "srt", "dmg", "usdz", "rtf", "html"];
  await site.publish(Object.fromEntries(sample.map((extension) => [`/${extension}/index.${extension}`, extension])));
  await eachOf(sample, async (extension) => {
    const { headers } = await site.get(extension === "html" ? "/html/" : `/${extension}/index.${extension}`);
    assert.equal(headers["content-type"], withCharset(mime.getType(extension)), extension);
  });
});
