// Generated rules and users, evaluated by the Worker and by @openfeature/flagd-core.
// Attributes may be missing, but never of the wrong type: docs/flags.md lists how the two differ then.
import assert from "node:assert/strict";
import test from "node:test";
import { FlagdCore } from "@openfeature/flagd-core";
import { eachOf, startWorker } from "./harness.mjs";
import { SEED, seeded } from "./random.mjs";

const FLAGS = 400;
const USERS = 100;
const VARIANTS = { red: "#f00", green: "#0f0", blue: "#00f", true: "yes", false: "no", 0: "zero", 1: "one" };
const VERSIONS = ["1.0.0", "1.2.3", "v1.2.10", "1.2", "2", "2.0.0-beta.1", "2.0.0-beta.10", "2.0.0+build", "0.9.9", "latest"];
const PLANS = ["free", "pro", "team", "édition"];
const GROUPS = ["staff", "beta", "eu"];

function generateConfig({ below, pick, chance, times }) {
  const read = (...names) => ({ var: pick(...names) });
  const number = (depth) =>
    depth > 0 && chance(40)
      ? pick(
          () => ({ [pick("+", "-", "*", "min", "max")]: [number(depth - 1), number(depth - 1)] }),
          () => ({ [pick("/", "%")]: [number(depth - 1), 1 + below(7)] }),
          () => ({ reduce: [read("scores"), { "+": [read("accumulator"), read("current")] }, 0] }),
        )()
      : pick(below(60), read("age", "account.seats"), { var: ["credit", 2.5] });
  const text = () =>
    pick(
      read("email", "plan", "targetingKey", "account.country", "$flagd.flagKey", "groups.0"),
      { cat: [read("account.country"), "-", read("age")] },
      { substr: [read("targetingKey"), below(8) - 3, 1 + below(3)] },
    );
  const condition = (depth, shared) =>
    depth > 0 && chance(45)
      ? pick(
          () => ({ [pick("and", "or")]: times(1, 3, () => condition(depth - 1, shared)) }),
          () => ({ [pick("!", "!!")]: [condition(depth - 1, shared)] }),
        )()
      : pick(
          () => ({ [pick("==", "!=", "===", "!==")]: [text(), pick(...PLANS, "NL", "u")] }),
          () => ({ [pick("==", "!=", "===")]: [read("beta"), pick(true, false)] }),
          () => ({ [pick("<", "<=", ">", ">=", "==")]: [number(2), number(1)] }),
          () => ({ "<=": [below(30), read("age"), 30 + below(30)] }),
          () => ({ [pick("<", ">")]: [read("$flagd.timestamp"), pick(1e9, 9e9)] }),
          () => ({ in: [text(), times(0, 4, () => pick(...PLANS, "NL", `user-${below(USERS)}`))] }),
          () => ({ in: [pick(...GROUPS, "@a."), pick(read("groups", "email"), { merge: [read("groups"), ["eu"]] })] }),
          () => ({ starts_with: [text(), pick("user-1", "p", "N", "")] }),
          () => ({ ends_with: [pick(text(), read("age")), pick("@a.test", "e", "1")] }),
          () => ({ sem_ver: [read("version"), pick("=", "!=", "<", "<=", ">", ">=", "^", "~"), pick(...VERSIONS)] }),
          () => ({ [pick("some", "all", "none")]: [read("groups"), { "==": [read(""), pick(...GROUPS)] }] }),
          () => ({ in: [below(9), { map: [{ filter: [read("scores"), { ">": [read(""), 1] }] }, { "*": [read(""), 2] }] }] }),
          () => ({ in: ["email", pick({ missing: ["email", "plan"] }, { missing_some: [1, ["email", "version"]] })] }),
          () => (shared ? { $ref: `shared${below(shared)}` } : true),
        )();
  const colour = () => pick("red", "green", "blue");
  const truth = () => chance(50);
  const split = (name = colour) => {
    const key = pick([], [], [read("email")], [{ cat: [read("$flagd.flagKey"), read("targetingKey")] }]);
    return { fractional: [...key, ...times(1, 4, () => pick([name()], [name(), below(100)], [name(), read("age")]))] };
  };
  const choice = (depth) =>
    pick(
      () => ({ if: [...times(1, 2, () => [condition(2, 5), branch(depth)]).flat(), ...times(0, 1, () => branch(depth))] }),
      () => ({ if: [condition(1, 5), branch(depth), branch(depth)] }),
      () => pick(split(truth), split(() => below(2)), { if: [split(truth), colour(), colour()] }),
      () => pick(split(), split(), { "!!": [condition(1, 5)] }, { "%": [read("age"), 2] }),
    )();
  const branch = (depth) => (depth > 0 && chance(30) ? choice(depth - 1) : chance(10) ? pick(null, "absent") : colour());
  const flag = () => ({
    state: chance(97) ? "ENABLED" : "DISABLED",
    variants: VARIANTS,
    defaultVariant: chance(95) ? colour() : null,
    targeting: chance(97) ? choice(1) : {},
  });
  return {
    $evaluators: Object.fromEntries(times(5, 5, (n) => [`shared${n}`, condition(1, 0)])),
    flags: Object.fromEntries(times(FLAGS, FLAGS, (n) => [`flag-${n}`, flag()])),
  };
}

function generateUser({ below, pick, chance, times }, n) {
  const optional = {
    email: `u${n}@${pick("a", "b")}.test`,
    plan: pick(...PLANS),
    version: pick(...VERSIONS),
    beta: chance(50),
    credit: below(9) / 2,
    account: { country: pick("NL", "US"), seats: below(40) },
    groups: GROUPS.filter(() => chance(50)),
    scores: times(0, 4, () => below(5)),
  };
  return { targetingKey: `user-${n}`, age: below(70), ...Object.fromEntries(Object.entries(optional).filter(() => chance(80))) };
}

test(`the same rule and user give flagd's variant and reason (seed ${SEED})`, async (t) => {
  const random = seeded("flagd");
  const config = generateConfig(random);
  // Its interpreter, since the code that it generates fails on a `reduce` to the right of a comparison.
  const reference = new FlagdCore(undefined, undefined, { disableDynamicCodeGeneration: true });
  reference.setConfigurations(JSON.stringify(config));
  const site = await startWorker(t);
  await site.must("PUT", "config", config);

  const outcome = ({ variant, reason, errorCode }) => errorCode ?? `${reason} ${variant}`;
  const seen = new Set();
  await eachOf(random.times(USERS, USERS, (n) => generateUser(random, n)), async (context) => {
    const { flags } = await site.must("POST", "ofrep/v1/evaluate/flags", { context });
    assert.equal(flags.length, FLAGS);
    for (const flag of flags) {
      const [ours, theirs] = [flag, reference.resolveStringEvaluation(flag.key, "", context)].map(outcome);
      if (ours !== theirs) assert.fail(JSON.stringify({ ours, theirs, rule: config.flags[flag.key].targeting, context, shared: config.$evaluators }));
      seen.add(ours);
    }
  });
  for (const expected of [...Object.keys(VARIANTS).map((name) => `TARGETING_MATCH ${name}`), "DEFAULT red", "DISABLED undefined", "GENERAL"]) {
    assert.ok(seen.has(expected), `no case gave ${expected}`);
  }
});
