// A line diff of two texts, by Myers' algorithm.

/** @typedef {[sign: " " | "+" | "-" | "…", text: string]} DiffLine */

const CONTEXT = 3;
const LONG_LINE = 400;
/** Bounds time and memory. Texts that differ by more lines are shown as one replacing the other. */
const MOST_EDITS = 1000;

/**
 * A text's lines, each with its ending. A long line, as in a minified page, is cut after each tag or statement.
 * @param {string} text
 */
const splitLines = (text) =>
  (text.match(/[^\n]*\n|[^\n]+/g) ?? []).flatMap((line) =>
    line.length > LONG_LINE ? line.split(/(?<=[>;}])(?!\r?\n)/) : line,
  );

/** @type {(sign: DiffLine[0], lines: string[]) => DiffLine[]} */
const signed = (sign, lines) => lines.map((line) => [sign, line]);

/**
 * Every line of both texts, with the fewest marked as removed or added.
 * @type {(before: string, after: string) => DiffLine[]}
 */
export function diffLines(before, after) {
  const a = splitLines(before);
  const b = splitLines(after);
  // A path has used `x` lines of `a` and `y` of `b`. Its last step is one edit, and then `same` equal lines.
  /** @typedef {{ x: number, y: number, same: number, edit?: DiffLine, previous?: Path }} Path */
  /** @type {(x: number, y: number, edit?: DiffLine, previous?: Path) => Path} */
  const advance = (x, y, edit, previous) => {
    let same = 0;
    while (x + same < a.length && a[x + same] === b[y + same]) same++;
    return { x: x + same, y: y + same, same, edit, previous };
  };
  // The furthest path on each diagonal, for one more edit in each round.
  for (let paths = [advance(0, 0)]; paths.length <= MOST_EDITS; ) {
    let path = paths.find(({ x, y }) => x === a.length && y === b.length);
    if (path) {
      const steps = [];
      for (; path; path = path.previous)
        steps.push(signed(" ", a.slice(path.x - path.same, path.x)), path.edit ? [path.edit] : []);
      return steps.reverse().flat();
    }
    paths = Array.from({ length: paths.length + 1 }, (_, n) => {
      const left = paths[n - 1];
      const above = paths[n];
      return !left || (above && left.x < above.x)
        ? advance(above.x, above.y + 1, ["+", b[above.y]], above)
        : advance(left.x + 1, left.y, ["-", a[left.x]], left);
    });
  }
  return [...signed("-", a), ...signed("+", b)];
}

/**
 * The changed lines with those around them, and one `…` for each run that is left out.
 * @type {(lines: DiffLine[]) => DiffLine[]}
 */
export function hunks(lines) {
  const isShown = lines.map((_, n) =>
    lines.slice(Math.max(0, n - CONTEXT), n + CONTEXT + 1).some(([sign]) => sign !== " "),
  );
  return lines.flatMap((line, n) => (isShown[n] ? [line] : n && !isShown[n - 1] ? [] : signed("…", [""])));
}
