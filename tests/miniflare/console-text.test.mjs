// The console's pure functions: its line diff, and how it reads what people type.
import assert from "node:assert/strict";
import test from "node:test";
import { isAddress, pathOf, splitAddresses } from "../../src/console/addresses.js";
import { diffLines, hunks } from "../../src/console/diff.js";

const without = (lines, sign) => lines.flatMap(([other, text]) => (other === sign ? [] : text)).join("");
const edits = (lines) => lines.filter(([sign]) => sign !== " ");

function commonLength([first, ...a], b) {
  if (!first) return 0;
  const match = b.indexOf(first);
  return Math.max(commonLength(a, b), match < 0 ? 0 : 1 + commonLength(a, b.slice(match + 1)));
}

test("a diff gives back both texts with the fewest edits, for every pair of up to four lines of three kinds", () => {
  const texts = [[]];
  for (const text of texts) if (text.length < 4) texts.push(...["a\n", "b\n", "a\r\n"].map((line) => [...text, line]));
  for (const a of texts) {
    for (const b of texts) {
      const lines = diffLines(a.join(""), b.join(""));
      assert.deepEqual([without(lines, "+"), without(lines, "-")], [a.join(""), b.join("")]);
      assert.equal(edits(lines).length, a.length + b.length - 2 * commonLength(a, b));
    }
  }
});

test("distant changes in a long text are shown with three lines around each", () => {
  const before = Array.from({ length: 20_000 }, (_, n) => `${n}\n`).join("");
  const shown = hunks(diffLines(before, `${before.replace("\n10\n", "\nten\n")}end`));
  assert.equal(
    shown.map(([sign, text]) => (sign + text).trim()).join(" "),
    "… 7 8 9 -10 +ten 11 12 13 … 19997 19998 19999 +end",
  );
});

test("a minified page is compared tag by tag", () => {
  const page = (price) => `${"<p>text</p>".repeat(100)}<b>${price}</b>${"<p>more</p>".repeat(100)}`;
  assert.deepEqual(edits(diffLines(page(5), page(6))), [
    ["-", "5</b>"],
    ["+", "6</b>"],
  ]);
});

test("texts with over a thousand edits are still given whole", () => {
  const [before, after] = ["a\n".repeat(600), "b\n".repeat(600)];
  const lines = diffLines(before, after);
  assert.deepEqual([without(lines, "+"), without(lines, "-")], [before, after]);
});

test("an address is read whole, encoded or with no scheme, and a file's name is not a host", () => {
  const typed = ["https://example.com/a%20b?q=1#top", "example.com/a b", "localhost:8787/a b", "/a%20b", "a b"];
  assert.deepEqual(new Set(typed.map(pathOf)), new Set(["/a b"]));
  assert.deepEqual(["https://example.com", "/100%", "app.js"].map(pathOf), ["/", "/100%", "/app.js"]);
  assert.deepEqual(["app.js", "news/a", "/a", "HTTP://a/b"].map(isAddress), [false, false, true, true]);
});

test("a list of addresses is split as people type it, and one that could be misread is refused", () => {
  assert.deepEqual(splitAddresses("/news/a, news/b"), ["/news/a", "/news/b"]);
  assert.deepEqual(splitAddresses(" /a,/b;\r\n\n/c d\t/e,f\nexample.com/g\n"), [
    "/a",
    "/b",
    "/c d",
    "/e,f",
    "https://example.com/g",
  ]);
  for (const typed of ["/news/a,news/b", "/news/a news/b"]) assert.throws(() => splitAddresses(typed), /may be two paths/);
  assert.throws(() => splitAddresses("/a, post-12"), /“post-12” is not a path/);
});
