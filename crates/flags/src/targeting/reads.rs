//! Works out which parts of the evaluation context a rule can depend on.

use super::{Data, Operator, Rule};

/// What a flag's variant can depend on. A path that is computed counts as reading everything.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Reads {
    /// The rule reads `targetingKey`, or splits on it, so a visitor needs a lasting one.
    pub targeting_key: bool,
    /// The rule reads any attribute of the context, the targeting key included. `$flagd` is not one.
    pub visitor: bool,
    /// The rule may read `country`, which costs more to find out than the other attributes.
    pub country: bool,
    /// The rule may read `host` or `path`.
    pub url: bool,
}

/// What a plain path reads at some place in a rule.
#[derive(Clone, Copy, PartialEq)]
enum Subject {
    Context,
    /// In the body of a loop.
    Item,
}

impl Reads {
    const EVERYTHING: Self = Self { targeting_key: true, visitor: true, country: true, url: true };

    fn add_key(&mut self) {
        self.targeting_key = true;
        self.visitor = true;
    }

    pub fn of(rule: &Rule) -> Self {
        let mut reads = Self::default();
        reads.visit(rule, Subject::Context);
        reads
    }

    fn visit(&mut self, rule: &Rule, subject: Subject) {
        let (operator, arguments) = match rule {
            Rule::Literal(_) => return,
            Rule::List(items) => {
                for item in items {
                    self.visit(item, subject);
                }
                return;
            }
            Rule::Call(operator, arguments) => (*operator, arguments.as_slice()),
        };
        match (operator, arguments) {
            (Operator::Var, [Rule::Literal(Data::Text(_) | Data::Integer(_)), ..] | []) if subject == Subject::Item => {
            }
            (Operator::Var, [Rule::Literal(path @ (Data::Text(_) | Data::Integer(_))), ..]) => self.add(path),
            (Operator::Var, _) => *self = Self::EVERYTHING,
            (Operator::Missing, paths) | (Operator::MissingSome, [_, paths @ ..]) if subject == Subject::Context => {
                for paths in paths {
                    match paths.literal() {
                        Some(paths) => paths.items().iter().for_each(|path| self.add(path)),
                        None => *self = Self::EVERYTHING,
                    }
                }
            }
            (Operator::Fractional, [first, ..]) if !is_own_key(first, subject) => self.add_key(),
            _ => {}
        }
        for (index, argument) in arguments.iter().enumerate() {
            let is_body = operator.is_loop() && index == 1;
            self.visit(argument, if is_body { Subject::Item } else { subject });
        }
    }

    fn add(&mut self, path: &Data) {
        let path = path.to_text();
        match path.split('.').next() {
            Some("$flagd") => {}
            Some("") => *self = Self::EVERYTHING,
            Some("targetingKey") => self.add_key(),
            Some("country") => {
                self.country = true;
                self.visitor = true;
            }
            Some("host" | "path") => {
                self.url = true;
                self.visitor = true;
            }
            _ => self.visitor = true,
        }
    }
}

/// Whether `fractional`'s first argument is a key to split on, rather than a bucket. An attribute is taken for a key.
fn is_own_key(first: &Rule, subject: Subject) -> bool {
    match first {
        Rule::Literal(Data::Text(_)) | Rule::Call(Operator::Cat | Operator::Substr, _) => true,
        Rule::Call(Operator::Var, arguments) => {
            subject == Subject::Context && arguments.get(1).is_none_or(|it| is_own_key(it, subject))
        }
        _ => false,
    }
}
