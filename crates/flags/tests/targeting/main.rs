//! Generated rules, sensible and not, must give what they gave on datalogic-rs: the same variant, or a failure in both.
//! `RULES=<count>` tries more of them, and `SEED=<n>` others.

mod datalogic;

use datalogic::Oracle;
use fastrand::Rng;
use newsstand_flags::{Config, ofrep};
use serde_json::{Map, Value, json};
use std::collections::BTreeSet;

const NOW_S: u64 = 1_800_000_000;
const OPERATORS: &str = "var missing missing_some if and or ! !! == != === !== < <= > >= + - * / % min max in cat \
                         substr merge map filter reduce all some none starts_with ends_with sem_ver fractional";
const PATHS: &str = "targetingKey $flagd.flagKey $flagd.timestamp numbers numbers.1 texts team team.size team.tags.0 \
                     a.b empty none absent current accumulator current.size accumulator.0 size index key 0 ";
const VERSIONS: &str = "1 1.2 1.2.3 v1.2.3 V1.2.10 1.3.0 2.0.0 1.2.3+b 1.2.3-1 1.2.3-10 1.2.3-9 1.2.3-a 1.2.3-a.1 \
                        1.2.3-a.b 1.2-a-b+c 1.2.3- 1.2.3-01 1.2.3-a..b 01.2 1.2.3.4 1. -1 +1 1.x 18446744073709551616";

struct Generator {
    random: Rng,
    values: Vec<Value>,
}

impl Generator {
    fn new(seed: u64) -> Self {
        let values = json!([
            null,
            true,
            false,
            0,
            1,
            2,
            3,
            -1,
            -2,
            50,
            0.0,
            1.0,
            0.1,
            0.2,
            2.5,
            -0.5,
            1e-7,
            1e17,
            1e19,
            1e308,
            9_007_199_254_740_993_i64,
            i64::MIN,
            i64::MAX,
            u64::MAX,
            "",
            "0",
            "1",
            "-2",
            "+3",
            "007",
            "2.5",
            ".5",
            "1e3",
            " 1",
            "9007199254740993",
            "NaN",
            "inf",
            "true",
            "false",
            "a",
            "ab",
            "abcde",
            "é😀z",
            "\"+\n",
            [],
            {},
            [0],
            [1, 2, 3],
            ["a", 1],
            [[1], null],
            [1.0, 2, 3]
        ]);
        Self { random: Rng::with_seed(seed), values: values.as_array().unwrap().clone() }
    }

    fn word(&mut self, words: &str) -> String {
        self.random.choice(words.split(' ').collect::<Vec<_>>()).unwrap().into()
    }

    fn value(&mut self) -> Value {
        self.random.choice(&self.values).unwrap().clone()
    }

    fn context(&mut self) -> Map<String, Value> {
        let key = if self.random.u8(..10) == 0 {
            json!("")
        } else {
            json!(format!("é{}", self.random.u32(..) >> self.random.u32(..32)))
        };
        let mut context = json!({
            "targetingKey": key, "numbers": [self.random.u8(..9), 2, 0.5], "texts": ["a", "team", "absent"],
            "team": {"size": self.value(), "tags": [self.value()], "lead": {"size": 4}},
            "a.b": 1, "a": {"b": 2}, "empty": [], "none": null, "0": self.value(), "$flagd": {"flagKey": "forged"}
        });
        std::mem::take(context.as_object_mut().unwrap())
    }

    fn rule(&mut self, depth: u32) -> Value {
        match self.random.u8(..if depth == 0 { 6 } else { 14 }) {
            0..3 => self.value(),
            3 => self.word(PATHS).into(),
            4 | 5 => json!({"var": self.word(PATHS)}),
            6 => self.rules(depth - 1),
            _ => self.call(depth - 1),
        }
    }

    fn rules(&mut self, depth: u32) -> Value {
        (0..self.random.choice([0, 1, 1, 2, 2, 2, 2, 3, 3, 4]).unwrap()).map(|_| self.rule(depth)).collect()
    }

    /// Half of the calls have the shape that their operator expects, and the rest have any.
    fn call(&mut self, depth: u32) -> Value {
        let name = self.word(OPERATORS);
        let arguments = match (name.as_str(), self.random.bool()) {
            ("fractional", shaped) => {
                let mut arguments = Vec::from_iter((!shaped).then(|| self.rule(depth)));
                for name in ["a", "b", "c"].into_iter().take(self.random.usize(1..4)) {
                    arguments.push(match self.random.u8(..8) {
                        0 => json!([name]),
                        1 => json!([name, self.rule(depth)]),
                        2 => json!([self.call(0), 20]),
                        _ => json!([name, self.random.u8(..)]),
                    });
                }
                arguments.into()
            }
            ("sem_ver", shaped) => {
                let left = if shaped { self.word(VERSIONS).into() } else { self.rule(depth) };
                json!([left, self.word("= != < <= > >= ^ ~"), self.word(VERSIONS)])
            }
            ("var", true) => json!([[self.random.i8(-1..4)], self.word(PATHS)]),
            ("map" | "filter" | "all" | "some" | "none", true) => {
                json!([{"var": self.word("numbers team texts")}, self.rule(depth + 1)])
            }
            ("reduce", true) => json!([{"var": self.word("numbers team")}, self.rule(depth + 1), self.value()]),
            ("missing_some", true) => json!([self.rule(0), [self.word(PATHS), self.word(PATHS), self.rule(0)]]),
            _ if self.random.u8(..8) == 0 => self.rule(depth),
            _ => self.rules(depth),
        };
        json!({name: arguments})
    }
}

/// Buckets named by a boolean or a number were refused, so the oracle has no answer for them.
fn has_new_bucket(rule: &Value) -> bool {
    let buckets = rule["fractional"].as_array().into_iter().flatten();
    let mut children = rule.as_array().into_iter().flatten().chain(rule.as_object().into_iter().flat_map(Map::values));
    buckets.into_iter().any(|bucket| bucket[0].is_boolean() || bucket[0].is_number()) || children.any(has_new_bucket)
}

/// The config and OFREP's reply for a flag whose only variant is `expected`, or none if the rule is refused.
fn ours(rule: &Value, context: &Map<String, Value>, expected: &str) -> Option<(Config, Value)> {
    let config = json!({"flags": {"flag": {"state": "ENABLED", "variants": {expected: 1}, "targeting": rule}}});
    let config = Config::parse(config.to_string().as_bytes()).ok()?;
    let body = json!({"context": context}).to_string();
    let ask = ofrep::Ask {
        key: Some("flag"),
        body: body.as_bytes(),
        trusted: true,
        session: None,
        defaults: None,
        if_none_match: None,
        now_s: NOW_S,
    };
    let reply = serde_json::from_str(&ofrep::evaluate(&config, &ask).body).unwrap();
    Some((config, reply))
}

#[test]
fn every_rule_gives_what_it_gave_on_datalogic_rs() {
    let setting = |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let count = setting("RULES", 10_000);
    let mut generator = Generator::new(setting("SEED", 1));
    let oracle = Oracle::new();
    let mut compared = 0;
    let mut succeeded = BTreeSet::new();
    for n in 0..count {
        let rule = generator.call(n as u32 % 3);
        let context = generator.context();
        if has_new_bucket(&rule) {
            continue;
        }
        let mut full = Value::from(context.clone());
        full["$flagd"] = json!({"flagKey": "flag", "timestamp": NOW_S});
        let theirs = oracle.variant(&rule, &full);
        let variant = theirs.clone().ok().flatten();
        let outcome = ours(&rule, &context, variant.as_deref().unwrap_or_default());
        assert_eq!(outcome.is_some(), datalogic::accepts(&rule), "whether {rule} is accepted");
        let Some((config, reply)) = outcome else { continue };

        let agrees = match &theirs {
            Ok(Some(_)) => reply["reason"] == "TARGETING_MATCH",
            Ok(None) => reply["reason"] == "DEFAULT",
            Err(()) => reply["errorDetails"].as_str().is_some_and(|details| details.contains("wrong type")),
        };
        assert!(agrees, "{rule}\nwith {full}\ngave {reply}\nand not {theirs:?}");
        assert_eq!(config.variant("flag", &context, NOW_S), variant, "{rule}");

        // Whatever `reads` says that a rule does not depend on can be changed with no effect. It assumes that an
        // attribute given to `fractional` as its key is not a list, which here it may be.
        let reads = config.reads("flag");
        let mut other = if reads.visitor { context } else { Map::new() };
        other.insert("targetingKey".into(), "other".into());
        if !reads.targeting_key && !rule.to_string().contains(r#""fractional":[{"var""#) {
            assert_eq!(config.variant("flag", &other, NOW_S), variant, "{rule} has {reads:?}");
        }
        compared += 1;
        succeeded.extend(variant.and(rule.as_object().unwrap().keys().next().cloned()));
    }
    assert!(compared > count / 2, "only {compared} of {count} rules were accepted");
    assert_eq!(succeeded, OPERATORS.split(' ').map(String::from).collect());
}
