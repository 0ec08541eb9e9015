//! Compiles flagd's targeting rules: expands `$evaluators`, checks operators, and adds the evaluator's meters.
//!
//! `$evaluators` can double a rule once for each name, so rules are weighed as they are expanded. JsonLogic can
//! double a string once for each item of a list, so every operator and loop body is wrapped in a meter.

use super::evaluator::{Evaluator, OPERATOR, VALUE};
use super::{NESTING, Object};
use datalogic_rs::datavalue::OwnedDataValue as Rule;
use datalogic_rs::{Engine, Logic};
use serde_json::Value;

/// What the rules of a config may weigh, once expanded.
const EXPANDED: usize = 2 << 20;

const LOOPS: [&str; 6] = ["map", "filter", "reduce", "all", "some", "none"];
/// With `LOOPS`, the operators of flagd's schema.
const OPERATORS: &str = "var missing missing_some if == === != !== ! !! or and > >= < <= max min + - * / % \
                         merge in cat substr starts_with ends_with sem_ver fractional";

/// Compiles the rules of one config.
pub struct Compiler<'a> {
    engine: &'a Engine,
    shared: &'a Object,
    weight: usize,
}

impl<'a> Compiler<'a> {
    pub fn new(evaluator: &'a Evaluator, shared: &'a Object) -> Self {
        Self { engine: &evaluator.engine, shared, weight: 0 }
    }

    pub fn compile(&mut self, rule: &Value) -> Result<Logic, String> {
        let rule = self.expand(rule, 0)?;
        self.engine.compile(rule).map_err(|error| format!("The targeting is invalid: {error}."))
    }

    /// Counts one more copy of the metadata that every flag inherits.
    pub fn count_copy(&mut self, metadata: &Object) -> Result<(), String> {
        metadata.iter().try_for_each(|(name, value)| self.count(OPERATOR + name.len() + text_bytes(value)))
    }

    fn count(&mut self, weight: usize) -> Result<(), String> {
        self.weight += weight;
        if self.weight > EXPANDED {
            return Err(format!(
                "With $evaluators and metadata copied in, the flags pass the limit of {EXPANDED} bytes."
            ));
        }
        Ok(())
    }

    fn expand(&mut self, rule: &Value, depth: usize) -> Result<Rule, String> {
        if depth > NESTING {
            return Err(format!("The targeting nests more than {NESTING} deep, or an evaluator refers to itself."));
        }
        self.count(VALUE + text_bytes(rule))?;
        match rule {
            Value::Array(items) => {
                items.iter().map(|item| self.expand(item, depth + 1)).collect::<Result<_, _>>().map(Rule::Array)
            }
            Value::Object(members) => match (members.iter().next(), members.len()) {
                (Some((name, target)), 1) if name == "$ref" => {
                    let shared = target.as_str().and_then(|target| self.shared.get(target));
                    self.expand(shared.ok_or_else(|| format!("$evaluators has no {target}."))?, depth + 1)
                }
                (Some((name, arguments)), 1) => self.operator(name, arguments, depth + 1),
                (Some((name, _)), _) => {
                    Err(format!("The rule with {name:?} has several operators. Join them with \"and\"."))
                }
                (None, _) => Ok(Rule::Object(Vec::new())),
            },
            scalar => Ok(Rule::from_serde_value(scalar)),
        }
    }

    fn operator(&mut self, name: &str, arguments: &Value, depth: usize) -> Result<Rule, String> {
        let before = self.weight;
        self.count(OPERATOR)?;
        let mut expanded = self.expand(arguments, depth)?;
        check(name, &expanded)?;
        if let Rule::Array(arguments) = &mut expanded {
            match arguments.as_mut_slice() {
                [list, body, ..] if LOOPS.contains(&name) => {
                    let weight = (self.weight - before).saturating_sub(literal_weight(list));
                    *body = call("meter", vec![std::mem::take(body), Rule::from(weight as i64)]);
                }
                [key @ Rule::Object(_), ..] if name == "fractional" => *key = call("key", vec![std::mem::take(key)]),
                _ => {}
            }
        }
        Ok(call("meter", vec![Rule::Object(vec![(name.into(), expanded)])]))
    }
}

fn text_bytes(value: &Value) -> usize {
    value.as_str().map_or(0, str::len)
}

/// The weight of a list that is written out. A loop reads it once, not at each turn.
fn literal_weight(list: &Rule) -> usize {
    list.as_array().unwrap_or_default().iter().map(|item| VALUE + item.as_str().map_or(0, str::len)).sum()
}

fn call(name: &str, arguments: Vec<Rule>) -> Rule {
    Rule::Object(vec![(name.into(), Rule::Array(arguments))])
}

/// Refuses the mistakes that would otherwise give every user the default variant, in silence.
fn check(name: &str, arguments: &Rule) -> Result<(), String> {
    let list = arguments.as_array().unwrap_or_default();
    let is_comparison =
        |sign: &Rule| sign.as_str().is_none_or(|sign| "= != < <= > >= ^ ~".split(' ').any(|it| it == sign));
    let is_name = |name: &Rule| name.is_string() || name.is_object();
    let is_bucket = |bucket: &Rule| match bucket.as_array() {
        Some([name]) => is_name(name),
        Some([name, weight]) => is_name(name) && (weight.is_object() || weight.as_i64().is_some_and(|n| n < 1 << 31)),
        Some(_) => false,
        None => is_name(bucket),
    };
    let (valid, expected) = match name {
        "if" | "and" | "or" => (!list.is_empty(), "a list"),
        "starts_with" | "ends_with" => (list.len() == 2, "a list of two strings"),
        "sem_ver" => {
            (matches!(list, [_, sign, _] if is_comparison(sign)), "a version, one of = != < <= > >= ^ ~, and a version")
        }
        "fractional" => {
            (!list.is_empty() && list.iter().all(is_bucket), "buckets such as [\"on\", 25], with whole weights")
        }
        _ if LOOPS.contains(&name) => (list.len() >= 2, "a list and a rule"),
        _ if OPERATORS.split(' ').any(|known| known == name) => return Ok(()),
        _ => return Err(format!("The targeting uses {name:?}, which is not one of flagd's operators.")),
    };
    if valid { Ok(()) } else { Err(format!("{name:?} takes {expected}.")) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use datalogic_rs::{DataValue, bumpalo::Bump};
    use serde_json::json;

    fn run(shared: &Value, rule: &Value, context: &Value) -> Result<Option<String>, String> {
        let (evaluator, arena) = (Evaluator::default(), Bump::new());
        let rule = Compiler::new(&evaluator, shared.as_object().unwrap()).compile(rule)?;
        evaluator.refuel();
        evaluator.variant(&rule, DataValue::from_serde_value_in(context, &arena).as_object().unwrap())
    }

    #[test]
    fn evaluators_may_use_each_other_but_not_themselves() {
        let shared = json!({"a": {"$ref": "b"}, "b": {"ends_with": [{"var": "email"}, ".test"]}, "c": [{"$ref": "c"}]});
        let run = |name, context| run(&shared, &json!({"$ref": name}), &context);
        assert_eq!(run("a", json!({"email": "ann@a.test"})), Ok(Some("true".into())));
        assert_eq!(run("a", json!({"email": 7})), Ok(None));
        assert!(run("c", json!({})).unwrap_err().contains("itself"));
        assert!(run("d", json!({})).unwrap_err().contains("no \"d\""));
    }

    #[test]
    fn evaluators_that_double_are_refused() {
        let twice = |n: u32| json!([{"$ref": n.to_string()}, {"$ref": n.to_string()}]);
        let mut shared: Value = (0..30).map(|n| (n.to_string(), twice(n + 1))).collect();
        shared["30"] = json!(1);
        assert!(run(&shared, &twice(0), &json!({})).unwrap_err().contains("limit"));
    }

    #[test]
    fn malformed_operators_are_refused() {
        for rule in [
            json!({"meter": [1]}),
            json!({"var": "a", "in": []}),
            json!({"if": true}),
            json!({"starts_with": ["a"]}),
            json!({"sem_ver": ["1.0.0", "==", "1.0.0"]}),
            json!({"fractional": [["on", 0.5], ["off", 0.5]]}),
            json!({"fractional": [[true, 1]]}),
        ] {
            assert!(Compiler::new(&Evaluator::default(), &Object::new()).compile(&rule).is_err(), "{rule}");
        }
    }

    #[test]
    fn runaway_rules_run_out_of_fuel() {
        let (sum, list) = (json!({"var": "accumulator"}), json!({"var": "list"}));
        let context = json!({"list": vec![0; 5000], "text": "x".repeat(5000)});
        for rule in [
            json!({"reduce": [list, {"cat": [sum, sum]}, "x"]}),
            json!({"reduce": [list, [sum, sum], 0]}),
            json!({"reduce": [list, [sum], 0]}),
            json!({"cat": vec![json!({"var": "text"}); 5000]}),
            json!({"some": [list, {"in": [1, vec![0; 5000]]}]}),
            (0..10).fold(json!(true), |body, _| json!({"all": [vec![0; 100], body]})),
        ] {
            assert!(run(&json!({}), &rule, &context).unwrap_err().contains("too much"));
        }
    }

    #[test]
    fn large_honest_rules_run() {
        let emails: Vec<_> = (0..8000).map(|n| format!("@{n}.example.com")).collect();
        let context = json!({"email": "@7999.example.com", "list": vec![1; 5000]});
        for rule in [
            json!({"in": [{"var": "email"}, emails]}),
            json!({"some": [emails, {"==": [{"var": ""}, "@7999.example.com"]}]}),
            json!({"==": [5000, {"reduce": [{"var": "list"}, {"+": [{"var": "accumulator"}, {"var": "current"}]}, 0]}]}),
            (1..NESTING).fold(json!({"var": "email"}), |rule, _| json!({"!!": rule})),
        ] {
            assert_eq!(run(&json!({}), &rule, &context), Ok(Some("true".into())));
        }
    }

    /// The library is not held to this crate's lints, so its operators are tried on awkward values.
    #[test]
    fn no_rule_panics() {
        fn draw(random: &mut fastrand::Rng, names: &[&str], values: &[Value], depth: u32) -> Value {
            if depth == 0 || random.u8(..4) == 0 {
                return random.choice(values).unwrap().clone();
            }
            let list: Value = (0..random.u8(..4)).map(|_| draw(random, names, values, depth - 1)).collect();
            if random.u8(..5) == 0 { list } else { json!({*random.choice(names).unwrap(): list}) }
        }
        let names: Vec<_> = OPERATORS.split(' ').chain(LOOPS).collect();
        let values = json!([null, true, 0, -1, 2.5, i64::MIN, i64::MAX, 1e308, "", "é😀", "a.0", "NaN", "1.2", [], {}]);
        let (mut random, context) = (fastrand::Rng::with_seed(1), json!({"a": values, "targetingKey": "u"}));
        let rules = (0..20_000).map(|_| draw(&mut random, &names, values.as_array().unwrap(), 3));
        assert!(rules.filter(|rule| run(&json!({}), rule, &context).is_ok()).count() > 5000);
    }
}
