//! Compiles targeting rules: expands `$evaluators`, and refuses unknown operators and malformed arguments.
//! `$evaluators` can double a rule once for each name, so rules are weighed as they are expanded.

use super::{Data, OPERATOR, Operator, Rule, VALUE, arithmetic, fractional, version};
use crate::{NESTING, Object};
use serde_json::Value;

/// What the rules of a config may weigh, once expanded.
const EXPANDED: usize = 2 << 20;

/// Compiles the rules of one config.
pub struct Compiler<'a> {
    shared: &'a Object,
    weight: usize,
}

impl<'a> Compiler<'a> {
    /// `shared` is the config's `$evaluators`.
    pub fn new(shared: &'a Object) -> Self {
        Self { shared, weight: 0 }
    }

    pub fn compile(&mut self, rule: &Value) -> Result<Rule, String> {
        self.expand(rule, 0)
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
        if let Value::Array(items) = rule {
            let mut rules = Vec::with_capacity(items.len());
            for item in items {
                rules.push(self.expand(item, depth + 1)?);
            }
            let values = literals(&rules);
            return Ok(if values.len() == rules.len() { Rule::Literal(Data::list(values)) } else { Rule::List(rules) });
        }
        let mut members = rule.as_object().into_iter().flatten();
        match (members.next(), members.next()) {
            (None, _) => Ok(Rule::Literal(Data::from_json(rule))),
            (Some((name, target)), None) if name == "$ref" => {
                let shared = target.as_str().and_then(|target| self.shared.get(target));
                self.expand(shared.ok_or_else(|| format!("$evaluators has no {target}."))?, depth + 1)
            }
            (Some((name, arguments)), None) => {
                self.count(OPERATOR)?;
                call(name, self.expand(arguments, depth + 1)?)
            }
            (Some((name, _)), _) => {
                Err(format!("The rule with {name:?} has several operators. Join them with \"and\"."))
            }
        }
    }
}

fn text_bytes(value: &Value) -> usize {
    value.as_str().map_or(0, str::len)
}

fn literals(rules: &[Rule]) -> Vec<Data> {
    rules.iter().filter_map(Rule::literal).cloned().collect()
}

fn call(name: &str, arguments: Rule) -> Result<Rule, String> {
    let Some(&(_, operator)) = Operator::NAMES.iter().find(|(known, _)| *known == name) else {
        return Err(format!("The targeting uses {name:?}, which is not one of flagd's operators."));
    };
    let is_list = arguments.is_list();
    let mut arguments = match arguments {
        Rule::Literal(value) => value.items().iter().cloned().map(Rule::Literal).collect(),
        Rule::List(rules) => rules,
        only => vec![only],
    };
    if let Some(expected) = expectation(operator, if is_list { &arguments } else { &[] }) {
        return Err(format!("{name:?} takes {expected}."));
    }
    // The constants of a sum or product are combined first. With floats, that order decides the last bit.
    if matches!(operator, Operator::Add | Operator::Multiply)
        && let constants = literals(&arguments)
        && (2..arguments.len()).contains(&constants.len())
        && let Some(combined) = arithmetic::apply(operator, &constants)
    {
        arguments.retain(|argument| argument.literal().is_none());
        arguments.insert(0, Rule::Literal(combined));
    }
    Ok(Rule::Call(operator, arguments))
}

/// What the operator takes, if `list` is not that. These mistakes would otherwise give every user the default
/// variant, with no error.
fn expectation(operator: Operator, list: &[Rule]) -> Option<&'static str> {
    let is_comparison =
        |sign: &Rule| sign.literal().and_then(Data::as_str).is_none_or(|sign| version::COMPARISONS.contains(&sign));
    let (is_valid, expected) = match operator {
        Operator::If | Operator::And | Operator::Or => (!list.is_empty(), "a list"),
        Operator::StartsWith | Operator::EndsWith => (list.len() == 2, "a list of two strings"),
        Operator::SemVer => {
            (matches!(list, [_, sign, _] if is_comparison(sign)), "a version, one of = != < <= > >= ^ ~, and a version")
        }
        Operator::Fractional => {
            (!list.is_empty() && list.iter().all(is_key_or_bucket), "buckets such as [\"on\", 25], with whole weights")
        }
        _ => (!operator.is_loop() || list.len() >= 2, "a list and a rule"),
    };
    (!is_valid).then_some(expected)
}

fn is_key_or_bucket(rule: &Rule) -> bool {
    // Each part is its value if that is written out, or none if it is computed.
    let parts: Vec<_> = match rule {
        Rule::Literal(Data::List(items)) => items.iter().map(Some).collect(),
        Rule::List(items) if !items.iter().any(Rule::is_list) => items.iter().map(Rule::literal).collect(),
        _ => return matches!(rule, Rule::Call(..) | Rule::Literal(Data::Text(_) | Data::Object(_))),
    };
    let fits =
        |part: &Option<&Data>, test: fn(&Data) -> bool| part.is_none_or(|it| matches!(it, Data::Object(_)) || test(it));
    match parts.as_slice() {
        [name] => fits(name, fractional::is_scalar),
        [name, weight] => {
            fits(name, fractional::is_scalar) && fits(weight, |it| it.as_integer().is_some_and(|n| n < 1 << 31))
        }
        _ => false,
    }
}
