//! Finds the values that rules could compare an attribute with, so that a long list can be cut down to those.

use super::{Data, Operator, Rule};
use serde_json::Value;
use std::collections::BTreeSet;

/// What is written out in the rules that read one attribute.
#[derive(Default)]
pub struct Mentions {
    is_read: bool,
    values: BTreeSet<String>,
    prefixes: BTreeSet<String>,
    suffixes: BTreeSet<String>,
}

impl Mentions {
    pub(crate) fn of<'a>(attribute: &str, rules: impl Iterator<Item = &'a Rule>) -> Self {
        let mut mentions = Self::default();
        for rule in rules.filter(|rule| reads(rule, attribute)) {
            mentions.is_read = true;
            mentions.collect(rule);
        }
        mentions
    }

    /// Whether any rule names the attribute.
    pub fn is_read(&self) -> bool {
        self.is_read
    }

    /// Whether a rule names this value, or its beginning in `starts_with`, or its end in `ends_with`.
    pub fn covers(&self, value: &Value) -> bool {
        let value = Data::from_json(value);
        let text = value.to_text();
        self.values.contains(&*text)
            || self.prefixes.iter().any(|prefix| text.starts_with(prefix))
            || self.suffixes.iter().any(|suffix| text.ends_with(suffix))
    }

    fn collect(&mut self, rule: &Rule) {
        match (rule, parts(rule)) {
            (Rule::Literal(values), _) => self.values.extend(values.items().iter().map(|value| value.to_text().into())),
            (Rule::Call(Operator::StartsWith, _), [_, Rule::Literal(prefix)]) => {
                self.prefixes.insert(prefix.to_text().into());
            }
            (Rule::Call(Operator::EndsWith, _), [_, Rule::Literal(suffix)]) => {
                self.suffixes.insert(suffix.to_text().into());
            }
            (_, parts) => parts.iter().for_each(|part| self.collect(part)),
        }
    }
}

fn parts(rule: &Rule) -> &[Rule] {
    match rule {
        Rule::Literal(_) => &[],
        Rule::List(parts) | Rule::Call(_, parts) => parts,
    }
}

fn reads(rule: &Rule, attribute: &str) -> bool {
    let is_attribute = |path: &Data| path.to_text().split('.').next() == Some(attribute);
    let mut paths = parts(rule).iter().filter_map(Rule::literal).flat_map(Data::items);
    let takes_paths = matches!(rule, Rule::Call(Operator::Var | Operator::Missing | Operator::MissingSome, _));
    (takes_paths && paths.any(is_attribute)) || parts(rule).iter().any(|part| reads(part, attribute))
}
