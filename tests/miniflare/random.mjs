// Seeded choices for the differential tests. `SEED=7` tries other cases.
import { createHash } from "node:crypto";

export const SEED = process.env.SEED ?? "1";

export function seeded(name) {
  let drawn = 0;
  const below = (limit) => createHash("sha256").update(`${SEED} ${name} ${drawn++}`).digest().readUInt32BE() % limit;
  return {
    below,
    chance: (percent) => below(100) < percent,
    pick: (...choices) => choices[below(choices.length)],
    times: (least, most, make) => Array.from({ length: least + below(most - least + 1) }, (_, n) => make(n)),
  };
}
