//! Evaluates compiled rules. A request has a fixed amount of fuel, which pays for every value that its rules compute,
//! so no rule and no context can exhaust time, memory or stack.

use super::Failure::{BadArgument, OutOfFuel};
use super::scope::Scope;
use super::{Data, OPERATOR, Operator, Outcome, Rule, VALUE, arithmetic, fractional, lists, version};
use crate::{NESTING, Object};
use std::{cell::Cell, cmp::Ordering, rc::Rc};

const FUEL: usize = 4 << 20;

/// Evaluates the rules of one request, which share its context and its fuel.
pub struct Evaluator {
    context: Data,
    now_s: u64,
    fuel: Cell<usize>,
}

impl Evaluator {
    pub fn new(context: &Object, now_s: u64) -> Self {
        Self { context: Data::Object(Rc::new(Data::members(context))), now_s, fuel: Cell::new(FUEL) }
    }

    /// The name of the variant that the rule of the flag `key` picks, if it picks one.
    pub fn variant(&mut self, key: &str, rule: &Rule) -> Result<Option<String>, &'static str> {
        self.describe_flag(key);
        match self.evaluate(rule, &Scope::root(&self.context)) {
            Ok(Data::Null) => Ok(None),
            Ok(Data::Text(name)) => Ok(Some((*name).into())),
            Ok(other) => Ok(Some(other.to_json())),
            Err(BadArgument) => Err("The targeting failed: an operator was given a value of the wrong type."),
            Err(OutOfFuel) => Err("The targeting computes too much for one request."),
        }
    }

    /// Sets the context's `$flagd`, in place of the last flag's or of one that the client sent.
    fn describe_flag(&mut self, key: &str) {
        let own = vec![("flagKey".into(), Data::text(key)), ("timestamp".into(), Data::Integer(self.now_s as i64))];
        let member = ("$flagd".into(), Data::Object(Rc::new(own)));
        let Data::Object(context) = &mut self.context else { return };
        // No value outlives an evaluation, so nothing else refers to the context.
        let Some(context) = Rc::get_mut(context) else { return };
        let at = context.partition_point(|(name, _)| *name < member.0);
        match context.get_mut(at).filter(|(name, _)| *name == member.0) {
            Some(old) => *old = member,
            None => context.insert(at, member),
        }
    }

    pub(super) fn spend(&self, weight: usize) -> Outcome<()> {
        let left = self.fuel.get().checked_sub(weight);
        self.fuel.set(left.unwrap_or(0));
        left.map(drop).ok_or(OutOfFuel)
    }

    /// Spends the weight of `value`. One that nests too deep takes all the fuel.
    pub(super) fn pay_for(&self, value: &Data, depth: usize) -> Outcome<()> {
        self.spend(if depth > NESTING { usize::MAX } else { VALUE + value.as_str().map_or(0, str::len) })?;
        match value {
            Data::List(items) => items.iter().try_for_each(|item| self.pay_for(item, depth + 1)),
            Data::Object(members) => members.iter().try_for_each(|(name, item)| {
                self.spend(name.len())?;
                self.pay_for(item, depth + 1)
            }),
            _ => Ok(()),
        }
    }

    /// What is written out costs nothing outside a loop, because the compiler has bounded it.
    pub(super) fn evaluate(&self, rule: &Rule, scope: &Scope) -> Outcome {
        let value = match rule {
            Rule::Literal(value) if scope.depth == 0 => return Ok(value.clone()),
            Rule::Literal(value) => value.clone(),
            Rule::List(items) => {
                self.spend(if scope.depth == 0 { 0 } else { VALUE })?;
                return self.evaluate_all(items, scope).map(Data::list);
            }
            Rule::Call(operator, arguments) => {
                self.spend(OPERATOR)?;
                self.call(*operator, arguments, scope)?
            }
        };
        self.pay_for(&value, 0)?;
        Ok(value)
    }

    fn evaluate_all(&self, rules: &[Rule], scope: &Scope) -> Outcome<Vec<Data>> {
        let mut values = Vec::with_capacity(rules.len());
        for rule in rules {
            values.push(self.evaluate(rule, scope)?);
        }
        Ok(values)
    }

    /// An argument that is not needed is not evaluated, so it cannot fail.
    fn call(&self, operator: Operator, arguments: &[Rule], scope: &Scope) -> Outcome {
        use Operator::*;
        let argument = |index: usize| arguments.get(index).map_or(Ok(Data::Null), |rule| self.evaluate(rule, scope));
        let all = || self.evaluate_all(arguments, scope);
        let answer = |answer: Option<bool>| answer.map_or(Data::Null, Data::Bool);
        Ok(match operator {
            Var => match arguments.first() {
                None | Some(Rule::Literal(Data::Text(_) | Data::Integer(_) | Data::Float(_))) => {
                    scope.get(&argument(0)?.to_text()).map_or_else(|| argument(1), |value| Ok(value.clone()))?
                }
                _ => scope.get_computed(&all()?).unwrap_or(Data::Null),
            },
            Missing => Data::list(lists::missing(scope.data, &lists::merge(&all()?))),
            MissingSome => {
                let needed = match arguments.first() {
                    Some(Rule::Literal(Data::Float(needed))) => *needed as i64,
                    _ => argument(0)?.as_integer().unwrap_or(1),
                };
                Data::list(lists::missing_some(scope.data, needed, argument(1)?.as_list().unwrap_or_default()))
            }
            If => {
                let mut index = 0;
                while index + 1 < arguments.len() && !argument(index)?.is_truthy() {
                    index += 2;
                }
                argument(if index + 1 < arguments.len() { index + 1 } else { index })?
            }
            And | Or => {
                let mut last = Data::Null;
                for index in 0..arguments.len() {
                    last = argument(index)?;
                    if last.is_truthy() == (operator == Or) {
                        break;
                    }
                }
                last
            }
            Not | Truthy => Data::Bool(argument(0)?.is_truthy() == (operator == Truthy)),
            Equal | NotEqual | StrictEqual | StrictNotEqual | Less | LessOrEqual | Greater | GreaterOrEqual => {
                Data::Bool(self.compare(operator, arguments, scope)?)
            }
            Add | Multiply | Min | Max if matches!(arguments, [only] if only.is_list()) => return Err(BadArgument),
            Add | Subtract | Multiply | Divide | Remainder | Min | Max => {
                let mut operands = Vec::new();
                for index in 0..arguments.len() {
                    operands.push(argument(index)?);
                    // A divisor of zero settles the result.
                    if matches!(operator, Divide | Remainder)
                        && index > 0
                        && operands.last().and_then(Data::to_float) == Some(0.0)
                    {
                        break;
                    }
                }
                arithmetic::apply(operator, &operands).ok_or(BadArgument)?
            }
            In => Data::Bool(arguments.len() >= 2 && lists::is_in(&argument(0)?, &argument(1)?)),
            Cat => Data::text(&lists::concatenate(&all()?)),
            Substr => {
                let text = argument(0)?;
                let start = argument(1)?;
                let length = argument(2)?;
                Data::text(lists::substring(&text.to_text(), start.as_integer().unwrap_or(0), length.as_integer()))
            }
            Merge => Data::list(lists::merge(&all()?)),
            Map | Filter | Reduce | All | Any | NotAny => self.iterate(operator, arguments, scope)?,
            StartsWith | EndsWith => {
                let text = argument(0)?;
                let part = argument(1)?;
                let test = |(text, part): (&str, &str)| {
                    if operator == StartsWith { text.starts_with(part) } else { text.ends_with(part) }
                };
                answer(text.as_str().zip(part.as_str()).map(test))
            }
            SemVer => answer(version::test(&argument(0)?, &argument(1)?, &argument(2)?)),
            Fractional => self.split(arguments, scope)?.unwrap_or(Data::Null),
        })
    }

    /// `==` compares its first argument with each other, `<` each with the next, and `!=` only the first two.
    fn compare(&self, operator: Operator, arguments: &[Rule], scope: &Scope) -> Outcome<bool> {
        let (first, rest) = arguments.split_first().filter(|(_, rest)| !rest.is_empty()).ok_or(BadArgument)?;
        let mut left = self.evaluate(first, scope)?;
        for (index, right) in rest.iter().enumerate() {
            if index > 0 {
                // `left` is about to be read again.
                self.pay_for(&left, 0)?;
            }
            let right = self.evaluate(right, scope)?;
            let holds = match operator {
                Operator::NotEqual => return Ok(!left.loosely_equals(&right)?),
                Operator::StrictNotEqual => return Ok(!left.strictly_equals(&right)),
                Operator::Equal => left.loosely_equals(&right)?,
                Operator::StrictEqual => left.strictly_equals(&right),
                _ => {
                    let order = left.compare(&right)?;
                    left = right;
                    match order {
                        Some(Ordering::Less) => matches!(operator, Operator::Less | Operator::LessOrEqual),
                        Some(Ordering::Equal) => matches!(operator, Operator::LessOrEqual | Operator::GreaterOrEqual),
                        Some(Ordering::Greater) => matches!(operator, Operator::Greater | Operator::GreaterOrEqual),
                        None => false,
                    }
                }
            };
            if !holds {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// `fractional`. It splits on its first argument if that is text, and otherwise on the flag's key and the
    /// targeting key. With no key, or with a malformed bucket, it picks nothing.
    fn split(&self, arguments: &[Rule], scope: &Scope) -> Outcome<Option<Data>> {
        let text = |path| self.context.at(path).and_then(Data::as_str).unwrap_or_default();
        let mut key = String::new();
        let mut buckets = Vec::new();
        for (index, rule) in arguments.iter().enumerate() {
            let value = self.evaluate(rule, scope)?;
            match (index, value.as_str(), text("targetingKey")) {
                (0, Some(own), _) => {
                    key.push_str(own);
                    continue;
                }
                (0, None, "") => return Ok(None),
                (0, None, targeting_key) => key = [text("$flagd.flagKey"), targeting_key].concat(),
                _ => {}
            }
            let Some(bucket) = fractional::bucket(rule, &value) else { return Ok(None) };
            buckets.push(bucket);
        }
        self.spend(key.len())?;
        Ok(fractional::pick(&key, &buckets))
    }
}
