//! Runs compiled targeting rules on datalogic-rs. A request has a fixed allowance of fuel, which pays for every
//! value that its rules compute, so no rule and no context can exhaust time, memory or stack.

use super::NESTING;
use datalogic_rs::bumpalo::Bump;
use datalogic_rs::operator::EvalContext;
use datalogic_rs::{CustomOperator, DataValue, Engine, Error, Logic};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Weights are roughly bytes: text weighs its length, and each value and operator this much more.
pub const VALUE: usize = 8;
pub const OPERATOR: usize = 32;
const FUEL: usize = 4 << 20;

/// Runs the rules of one config.
pub struct Evaluator {
    pub engine: Engine,
    fuel: Arc<AtomicUsize>,
}

impl Default for Evaluator {
    fn default() -> Self {
        let fuel = Arc::new(AtomicUsize::new(0));
        let operators = [
            ("meter", Extension::Meter(fuel.clone())),
            ("key", Extension::Key),
            ("starts_with", Extension::Affix(|text, part| text.starts_with(part))),
            ("ends_with", Extension::Affix(|text, part| text.ends_with(part))),
        ];
        let engine = operators.into_iter().fold(Engine::builder(), |engine, (name, it)| engine.add_operator(name, it));
        Self { engine: engine.build(), fuel }
    }
}

impl Evaluator {
    /// Starts a request: all the rules that it runs share one allowance.
    pub fn refuel(&self) {
        self.fuel.store(FUEL, Relaxed);
    }

    /// The name of the variant that `rule` picks, if it picks one.
    pub fn variant(&self, rule: &Logic, context: &[(&str, DataValue)]) -> Result<Option<String>, String> {
        match self.engine.evaluate(rule, DataValue::Object(context), &Bump::new()) {
            Ok(DataValue::Null) => Ok(None),
            Ok(DataValue::String(name)) => Ok(Some((*name).into())),
            Ok(other) => Ok(Some(other.to_string())),
            Err(_) if self.fuel.load(Relaxed) == 0 => Err("The targeting computes too much for one request.".into()),
            Err(_) => Err("The targeting failed: an operator was given a value of the wrong type.".into()),
        }
    }
}

enum Extension {
    /// Passes its first argument on, and spends that value's weight and its second argument.
    Meter(Arc<AtomicUsize>),
    /// `fractional`'s key. flagd picks no variant if it is missing, where datalogic would use `targetingKey`.
    Key,
    /// flagd's string tests give null for anything but strings, where datalogic's would convert.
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
            (Self::Meter(fuel), [value, more @ ..]) => {
                let extra = more.first().and_then(|weight| weight.as_i64()).unwrap_or(0) as usize;
                let left = fuel.load(Relaxed).checked_sub(OPERATOR + extra).and_then(|left| spend(left, value, 0));
                fuel.store(left.unwrap_or(0), Relaxed);
                left.map(|_| *value).ok_or_else(|| Error::invalid_arguments("out of fuel"))?
            }
            (Self::Key, [DataValue::Null]) => &DataValue::Bool(false),
            (Self::Key, [key]) => key,
            (Self::Affix(test), [DataValue::String(text), DataValue::String(part)]) => {
                arena.alloc(DataValue::Bool(test(text, part)))
            }
            _ => &DataValue::Null,
        })
    }
}

/// The fuel left after paying for `value`, or none if it is too heavy or too deep.
fn spend(fuel: usize, value: &DataValue, depth: usize) -> Option<usize> {
    let fuel = fuel.checked_sub(VALUE).filter(|_| depth <= NESTING)?;
    match value {
        DataValue::String(text) => fuel.checked_sub(text.len()),
        DataValue::Array(items) => items.iter().try_fold(fuel, |fuel, item| spend(fuel, item, depth + 1)),
        DataValue::Object(members) => {
            members.iter().try_fold(fuel, |fuel, (name, item)| spend(fuel.checked_sub(name.len())?, item, depth + 1))
        }
        _ => Some(fuel),
    }
}
