//! The oracle: datalogic-rs, set up as the releases that ran on it set it up.

use datalogic_rs::bumpalo::Bump;
use datalogic_rs::operator::EvalContext;
use datalogic_rs::{CustomOperator, DataValue, Engine};
use serde_json::{Value, json};

const LOOPS: [&str; 6] = ["map", "filter", "reduce", "all", "some", "none"];

pub struct Oracle(Engine);

impl Oracle {
    pub fn new() -> Self {
        let operators = [
            ("meter", Extension::Meter),
            ("key", Extension::Key),
            ("starts_with", Extension::Affix(|text, part| text.starts_with(part))),
            ("ends_with", Extension::Affix(|text, part| text.ends_with(part))),
        ];
        Self(operators.into_iter().fold(Engine::builder(), |engine, (name, it)| engine.add_operator(name, it)).build())
    }

    /// The name of the variant that `rule` picks, or an error if it fails.
    pub fn variant(&self, rule: &Value, context: &Value) -> Result<Option<String>, ()> {
        let rule = self.0.compile(&wrap(rule)).map_err(drop)?;
        let arena = Bump::new();
        match self.0.evaluate(&rule, DataValue::from_serde_value_in(context, &arena), &arena).map_err(drop)? {
            DataValue::Null => Ok(None),
            DataValue::String(name) => Ok(Some((*name).into())),
            other => Ok(Some(other.to_string())),
        }
    }
}

/// Whether those releases accepted a rule made of flagd's operators.
pub fn accepts(rule: &Value) -> bool {
    if let Some(items) = rule.as_array() {
        return items.iter().all(accepts);
    }
    let Some((name, arguments)) = rule.as_object().and_then(|members| members.iter().next()) else { return true };
    let list = arguments.as_array().map_or(&[][..], Vec::as_slice);
    let is_comparison = |sign: &str| "= != < <= > >= ^ ~".split(' ').any(|known| known == sign);
    let is_name = |name: &Value| name.is_string() || name.is_object();
    let is_weight = |weight: f64| weight.fract() == 0.0 && (i64::MIN as f64..2_f64.powi(31)).contains(&weight);
    let is_bucket = |bucket: &Value| match bucket.as_array().map(Vec::as_slice) {
        Some([name]) => is_name(name),
        Some([name, weight]) => is_name(name) && (weight.is_object() || weight.as_f64().is_some_and(is_weight)),
        Some(_) => false,
        None => is_name(bucket),
    };
    let is_well_formed = match name.as_str() {
        "if" | "and" | "or" => !list.is_empty(),
        "starts_with" | "ends_with" => list.len() == 2,
        "sem_ver" => matches!(list, [_, sign, _] if sign.as_str().is_none_or(is_comparison)),
        "fractional" => !list.is_empty() && list.iter().all(is_bucket),
        name => !LOOPS.contains(&name) || list.len() >= 2,
    };
    is_well_formed && accepts(arguments)
}

/// Wraps each operator and loop body in `meter`, and a computed `fractional` key in `key`.
fn wrap(rule: &Value) -> Value {
    if let Some(items) = rule.as_array() {
        return items.iter().map(wrap).collect();
    }
    let Some((name, arguments)) = rule.as_object().and_then(|members| members.iter().next()) else {
        return rule.clone();
    };
    let mut arguments = wrap(arguments);
    match arguments.as_array_mut().map(Vec::as_mut_slice) {
        Some([_, body, ..]) if LOOPS.contains(&name.as_str()) => *body = json!({"meter": [body]}),
        Some([key @ Value::Object(_), ..]) if name == "fractional" => *key = json!({"key": [key]}),
        _ => {}
    }
    json!({"meter": [{name: arguments}]})
}

enum Extension {
    /// It counted fuel. It still matters here, because it keeps the optimiser from folding what is inside it.
    Meter,
    /// flagd picks no variant if `fractional`'s key is missing, where datalogic-rs would use `targetingKey`.
    Key,
    /// flagd's string tests give null for anything but strings, where datalogic-rs would convert.
    Affix(fn(&str, &str) -> bool),
}

impl CustomOperator for Extension {
    fn evaluate<'a>(
        &self,
        arguments: &[&'a DataValue<'a>],
        _: &mut EvalContext<'_, 'a>,
        arena: &'a Bump,
    ) -> datalogic_rs::Result<&'a DataValue<'a>> {
        Ok(match (self, arguments) {
            (Self::Key, [DataValue::Null]) => &DataValue::Bool(false),
            (Self::Meter | Self::Key, [value]) => value,
            (Self::Affix(test), [DataValue::String(text), DataValue::String(part)]) => {
                arena.alloc(DataValue::Bool(test(text, part)))
            }
            _ => &DataValue::Null,
        })
    }
}
