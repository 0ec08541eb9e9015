use super::*;
use crate::{NESTING, Object};
use serde_json::{Value, json};

fn run(shared: &Value, rule: &Value, context: &Value) -> Result<Option<String>, String> {
    let rule = Compiler::new(shared.as_object().unwrap()).compile(rule)?;
    Ok(Evaluator::new(context.as_object().unwrap(), 0).variant("flag", &rule)?)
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
        json!({"fractional": [[null, 1]]}),
    ] {
        assert!(Compiler::new(&Object::new()).compile(&rule).is_err(), "{rule}");
    }
}

#[test]
fn runaway_rules_run_out_of_fuel() {
    let sum = json!({"var": "accumulator"});
    let list = json!({"var": "list"});
    let context = json!({"list": vec![0; 5000], "text": "x".repeat(5000), "targetingKey": "x".repeat(5000)});
    for rule in [
        json!({"reduce": [list, {"cat": [sum, sum]}, "x"]}),
        json!({"reduce": [list, [sum, sum], 0]}),
        json!({"reduce": [list, [sum], 0]}),
        json!({"cat": vec![json!({"var": "text"}); 5000]}),
        json!({"some": [list, {"in": [1, vec![0; 5000]]}]}),
        json!({"==": vec![json!({"var": "text"}); 500]}),
        json!({"cat": vec![json!({"fractional": [["a"]]}); 5000]}),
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

#[test]
fn a_bucket_named_by_a_boolean_or_number_takes_the_same_users_as_one_named_by_text() {
    let picks = |rule: Value| -> Vec<_> {
        let user = |n: u8| json!({"targetingKey": n.to_string(), "weight": 30});
        (0..50).map(|n| run(&json!({}), &rule, &user(n)).unwrap().unwrap()).collect()
    };
    let split = |first, second| json!({"fractional": [[first, {"var": "weight"}], [second, 70]]});
    let expected = picks(split(json!("true"), json!("false")));
    assert!(expected.contains(&"true".into()) && expected.contains(&"false".into()));
    assert_eq!(picks(split(json!(true), json!(false))), expected);
    assert_eq!(picks(json!({"if": [split(json!(true), json!(false)), "true", "false"]})), expected);
    assert_eq!(picks(json!({"==": [split(json!(1), json!(0)), 1]})), expected);
}

#[test]
fn reads_says_what_a_rule_depends_on() {
    let buckets = |key| json!({"fractional": [key, ["a"], ["b"]]});
    for (rule, targeting_key, visitor) in [
        (json!({"if": [true, "a"]}), false, false),
        (json!({">": [{"var": "$flagd.timestamp"}, 5]}), false, false),
        (json!({"some": [[1, 2], {"var": "targetingKey"}]}), false, false),
        (buckets(json!("fixed")), false, false),
        (json!({"in": [{"var": "country"}, ["NL"]]}), false, true),
        (json!({"some": [{"var": "groups"}, {"var": ""}]}), false, true),
        (json!({"missing_some": [1, ["email", "phone"]]}), false, true),
        (buckets(json!({"var": "email"})), false, true),
        (buckets(json!({"cat": [{"var": "$flagd.flagKey"}, {"var": "team.id"}]})), false, true),
        (buckets(json!(["c"])), true, true),
        (buckets(json!({"if": [true, ["c"]]})), true, true),
        (buckets(json!({"var": ["email", {"var": "targetingKey"}]})), true, true),
        (json!({"map": [[1], buckets(json!(["c"]))]}), true, true),
        (json!({"map": [[1], {"var": [[1], "targetingKey"]}]}), true, true),
        (json!({"reduce": [[], 0, {"var": "targetingKey"}]}), true, true),
        (json!({"missing": "targetingKey"}), true, true),
        (json!({"missing": {"cat": ["targeting", "Key"]}}), true, true),
        (json!({"var": {"cat": ["targeting", "Key"]}}), true, true),
        (json!({"var": ""}), true, true),
    ] {
        let compiled = Compiler::new(&Object::new()).compile(&rule).unwrap();
        let reads = Reads::of(&compiled);
        assert_eq!((reads.targeting_key, reads.visitor), (targeting_key, visitor), "{rule}");
    }
}

#[test]
fn reads_says_whether_a_rule_needs_the_country() {
    for (rule, country) in [
        (json!({"fractional": [["a"], ["b"]]}), false),
        (json!({"var": "targetingKey"}), false),
        (json!({"fractional": [{"if": [{"var": "country"}, ["c"]]}, ["a"]]}), true),
        (json!({"missing": "country"}), true),
        (json!({"var": {"cat": ["coun", "try"]}}), true),
        (json!({"var": ""}), true),
    ] {
        assert_eq!(Reads::of(&Compiler::new(&Object::new()).compile(&rule).unwrap()).country, country, "{rule}");
    }
}
