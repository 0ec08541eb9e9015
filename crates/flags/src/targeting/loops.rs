//! The operators that evaluate a rule for each item of a list: `map`, `filter`, `reduce`, `all`, `some` and `none`.

use super::data::Members;
use super::scope::{Scope, Turn};
use super::{Data, Evaluator, Failure::BadArgument, OPERATOR, Operator, Outcome, Rule};
use std::rc::Rc;

impl Evaluator {
    /// Runs a loop over a list's items or an object's values. Null has none. Only `map` takes any other value for
    /// a list of one.
    pub(super) fn iterate(&self, operator: Operator, arguments: &[Rule], scope: &Scope) -> Outcome {
        let (source, body, mut accumulator) = match arguments {
            [source, body] => (source, body, Data::Null),
            [source, body, first] if operator == Operator::Reduce => (source, body, self.evaluate(first, scope)?),
            _ => return Err(BadArgument),
        };
        let source = self.evaluate(source, scope)?;
        let (items, members): (&[Data], &[_]) = match (&source, operator) {
            (Data::Object(members), _) => (&[], members),
            (Data::Null, _) => (&[], &[]),
            (Data::List(_), _) | (_, Operator::Map) => (source.items(), &[]),
            (_, Operator::Filter) => return Err(BadArgument),
            _ => (&[], &[]),
        };
        let mut kept_items = Vec::new();
        let mut kept_members = Members::new();
        let turns = items.iter().map(|item| (None, item)).chain(members.iter().map(|(name, item)| (Some(name), item)));
        for (index, (name, item)) in turns.enumerate() {
            let turn = if operator == Operator::Reduce {
                Turn::Accumulator(&accumulator)
            } else {
                Turn::Position(index, name)
            };
            self.spend(OPERATOR)?;
            let value = self.evaluate(body, &scope.inner(item, turn))?;
            match (operator, value.is_truthy(), name) {
                (Operator::Reduce, ..) => {
                    // The next turn can nest it again with no operator between, so its depth is checked here.
                    self.pay_for(&value, 0)?;
                    accumulator = value;
                }
                (Operator::Map, ..) => kept_items.push(value),
                (Operator::Filter, true, None) => kept_items.push(item.clone()),
                (Operator::Filter, true, Some(name)) => kept_members.push((name.clone(), item.clone())),
                (Operator::Any, true, _) => return Ok(Data::Bool(true)),
                (Operator::All, false, _) | (Operator::NotAny, true, _) => return Ok(Data::Bool(false)),
                _ => {}
            }
        }
        Ok(match (operator, &source) {
            (Operator::Filter, Data::Object(_)) => Data::Object(Rc::new(kept_members)),
            (Operator::Map | Operator::Filter, _) => Data::list(kept_items),
            (Operator::Reduce, _) => accumulator,
            (Operator::All, _) => Data::Bool(items.len() + members.len() > 0),
            _ => Data::Bool(operator == Operator::NotAny),
        })
    }
}
