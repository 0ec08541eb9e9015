//! flagd's targeting rules: JsonLogic with four more operators, compiled once and evaluated with limited fuel.
//!
//! JsonLogic leaves conversions and odd arguments to each implementation. This one follows datalogic-rs 5.4, on which
//! earlier releases ran, so that a stored rule keeps its variants. `tests/targeting` compares the two.

mod arithmetic;
mod compile;
mod data;
mod evaluator;
mod fractional;
mod lists;
mod loops;
mod mentions;
mod reads;
mod scope;
#[cfg(test)]
mod tests;
mod version;

pub use compile::Compiler;
use data::Data;
pub use evaluator::Evaluator;
pub use fractional::Split;
pub use mentions::Mentions;
pub use reads::Reads;

/// Weights measure both a config's rules and a request's fuel. They are roughly bytes: text weighs its length,
/// and each value and operator this much more.
const VALUE: usize = 8;
const OPERATOR: usize = 32;

/// A compiled rule, with its `$ref`s expanded.
pub enum Rule {
    /// A value with no operator anywhere in it.
    Literal(Data),
    List(Vec<Rule>),
    Call(Operator, Vec<Rule>),
}

impl Rule {
    fn literal(&self) -> Option<&Data> {
        if let Self::Literal(value) = self { Some(value) } else { None }
    }

    /// Whether the rule is written as a list, as opposed to an operator that may give one.
    fn is_list(&self) -> bool {
        matches!(self, Self::List(_) | Self::Literal(Data::List(_)))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Operator {
    Var,
    Missing,
    MissingSome,
    If,
    And,
    Or,
    Not,
    Truthy,
    Equal,
    NotEqual,
    StrictEqual,
    StrictNotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Min,
    Max,
    In,
    Cat,
    Substr,
    Merge,
    Map,
    Filter,
    Reduce,
    All,
    Any,
    NotAny,
    StartsWith,
    EndsWith,
    SemVer,
    Fractional,
}

impl Operator {
    /// The operators of flagd's schema.
    const NAMES: [(&str, Self); 37] = [
        ("var", Self::Var),
        ("missing", Self::Missing),
        ("missing_some", Self::MissingSome),
        ("if", Self::If),
        ("and", Self::And),
        ("or", Self::Or),
        ("!", Self::Not),
        ("!!", Self::Truthy),
        ("==", Self::Equal),
        ("!=", Self::NotEqual),
        ("===", Self::StrictEqual),
        ("!==", Self::StrictNotEqual),
        ("<", Self::Less),
        ("<=", Self::LessOrEqual),
        (">", Self::Greater),
        (">=", Self::GreaterOrEqual),
        ("+", Self::Add),
        ("-", Self::Subtract),
        ("*", Self::Multiply),
        ("/", Self::Divide),
        ("%", Self::Remainder),
        ("min", Self::Min),
        ("max", Self::Max),
        ("in", Self::In),
        ("cat", Self::Cat),
        ("substr", Self::Substr),
        ("merge", Self::Merge),
        ("map", Self::Map),
        ("filter", Self::Filter),
        ("reduce", Self::Reduce),
        ("all", Self::All),
        ("some", Self::Any),
        ("none", Self::NotAny),
        ("starts_with", Self::StartsWith),
        ("ends_with", Self::EndsWith),
        ("sem_ver", Self::SemVer),
        ("fractional", Self::Fractional),
    ];

    /// Whether its second argument is evaluated once for each item of its first.
    fn is_loop(self) -> bool {
        matches!(self, Self::Map | Self::Filter | Self::Reduce | Self::All | Self::Any | Self::NotAny)
    }
}

/// Why a rule gave no value.
pub enum Failure {
    /// An operator was given too few arguments, or a value that it cannot use.
    BadArgument,
    OutOfFuel,
}

type Outcome<T = Data> = Result<T, Failure>;
