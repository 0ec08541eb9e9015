//! What `var` can see: the evaluation context or, in the body of a loop, the current item.

use super::Data;
use std::rc::Rc;

pub struct Scope<'a> {
    pub data: &'a Data,
    /// How many loops enclose the rule.
    pub depth: usize,
    outer: Option<&'a Scope<'a>>,
    turn: Turn<'a>,
}

/// What a loop tells its body besides the item.
pub enum Turn<'a> {
    /// The item's index, and its name if the loop is over an object.
    Position(usize, Option<&'a Rc<str>>),
    /// The value that `reduce` has so far.
    Accumulator(&'a Data),
    Outside,
}

impl<'a> Scope<'a> {
    pub fn root(context: &'a Data) -> Self {
        Self { data: context, depth: 0, outer: None, turn: Turn::Outside }
    }

    pub fn inner(&'a self, item: &'a Data, turn: Turn<'a>) -> Self {
        Self { data: item, depth: self.depth + 1, outer: Some(self), turn }
    }

    /// The data of the scope that is this many levels out, or the context if there are not so many.
    pub fn outward(&self, levels: u64) -> &'a Data {
        self.outer.filter(|_| levels > 0).map_or(self.data, |outer| outer.outward(levels - 1))
    }

    /// The value at a path that is written out in the rule.
    pub fn get(&self, path: &str) -> Option<&'a Data> {
        let (first, rest) = path.split_once('.').unwrap_or((path, ""));
        self.reduce_variable(first).map_or_else(|| self.data.at(path), |value| value.at(rest))
    }

    fn reduce_variable(&self, name: &str) -> Option<&'a Data> {
        match (&self.turn, name) {
            (Turn::Accumulator(_), "current") => Some(self.data),
            (Turn::Accumulator(value), "accumulator") => Some(value),
            _ => None,
        }
    }

    /// The value of a `var` whose first argument is a list or is computed. It has no default: each further argument
    /// is one more step of the path.
    pub fn get_computed(&self, arguments: &[Data]) -> Option<Data> {
        let (steps, is_list) = match arguments {
            [Data::Null] => return Some(self.data.clone()),
            [Data::Text(path)] => {
                let is_reserved = self.reduce_variable(path.split('.').next()?).is_some();
                let is_named = matches!(self.data, Data::Object(_)) && !is_reserved;
                return self.data.child(path).filter(|_| is_named).or_else(|| self.get(path)).cloned();
            }
            [Data::List(steps)] => (steps.as_slice(), true),
            _ => (arguments, false),
        };
        let Some((first, rest)) = steps.split_first() else { return Some(self.data.clone()) };
        let level = first.as_list().and_then(|list| list.first()?.as_integer()).filter(|_| !rest.is_empty());
        if let Some(level) = level {
            let is_usable = !is_list || rest.iter().all(|step| step.as_str().is_some());
            return self.get_at_level(level.unsigned_abs(), rest).filter(|_| is_usable);
        }
        let variable = first.as_str().and_then(|name| self.reduce_variable(name)).filter(|_| !is_list);
        let (mut value, steps) = variable.map_or((self.data, steps), |value| (value, rest));
        for step in steps {
            value = match step {
                Data::Text(path) => value.at(path)?,
                _ => value.child(&step.as_integer().filter(|index| *index >= 0)?.to_string())?,
            };
        }
        Some(value.clone())
    }

    /// `{"var": [[level], ...steps]}`. Levels 0 and 1 are the current item, unless the level reaches the context.
    fn get_at_level(&self, level: u64, steps: &[Data]) -> Option<Data> {
        match (&self.turn, steps) {
            (Turn::Position(index, _), [Data::Text(step)]) if &**step == "index" => Some(Data::Integer(*index as i64)),
            (Turn::Position(_, Some(name)), [Data::Text(step)]) if &**step == "key" => {
                Some(Data::Text(Rc::clone(name)))
            }
            _ => {
                let mut value = self.outward(if level >= self.depth as u64 { level } else { level.saturating_sub(1) });
                for step in steps.iter().filter(|step| step.as_str().is_some() || step.as_float().is_some()) {
                    value = value.at(&step.as_integer().map_or_else(|| step.to_text(), |n| n.to_string().into()))?;
                }
                Some(value.clone())
            }
        }
    }
}
