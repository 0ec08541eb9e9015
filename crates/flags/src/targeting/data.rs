//! The values that rules compute, with JsonLogic's conversions and comparisons.

use super::{Failure::BadArgument, Outcome};
use crate::json_text::quote;
use serde_json::Value;
use std::{borrow::Cow, cmp::Ordering, rc::Rc};

/// A JSON value that is cheap to clone, and whose numbers may also be infinite or NaN.
#[derive(Clone)]
pub enum Data {
    Null,
    Bool(bool),
    Integer(i64),
    Float(f64),
    Text(Rc<str>),
    List(Rc<Vec<Data>>),
    /// Sorted by name.
    Object(Rc<Members>),
}

pub type Members = Vec<(Rc<str>, Data)>;

impl Data {
    pub fn from_json(value: &Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(truth) => Self::Bool(*truth),
            Value::Number(number) => number.as_i64().map_or(Self::Float(number.as_f64().unwrap_or(0.0)), Self::Integer),
            Value::String(text) => Self::text(text),
            Value::Array(items) => Self::list(items.iter().map(Self::from_json).collect()),
            Value::Object(object) => Self::Object(Rc::new(Self::members(object))),
        }
    }

    pub fn members(object: &crate::Object) -> Members {
        object.iter().map(|(name, value)| (name.as_str().into(), Self::from_json(value))).collect()
    }

    pub fn text(text: &str) -> Self {
        Self::Text(text.into())
    }

    pub fn list(items: Vec<Self>) -> Self {
        Self::List(Rc::new(items))
    }

    /// A computed number, which is an integer if it is whole.
    pub fn number(number: f64) -> Self {
        Self::Float(number).as_integer().map_or(Self::Float(number), Self::Integer)
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn as_list(&self) -> Option<&[Self]> {
        if let Self::List(items) = self { Some(items) } else { None }
    }

    /// A list's items. Any other value stands for itself.
    pub fn items(&self) -> &[Self] {
        self.as_list().unwrap_or(std::slice::from_ref(self))
    }

    pub fn as_float(&self) -> Option<f64> {
        match *self {
            Self::Integer(number) => Some(number as f64),
            Self::Float(number) => Some(number),
            _ => None,
        }
    }

    pub fn as_integer(&self) -> Option<i64> {
        match *self {
            Self::Integer(number) => Some(number),
            Self::Float(number) if number.fract() == 0.0 && (i64::MIN as f64..i64::MAX as f64).contains(&number) => {
                Some(number as i64)
            }
            _ => None,
        }
    }

    /// An object's member, or a list's item by its index.
    pub fn child(&self, name: &str) -> Option<&Self> {
        match self {
            Self::Object(members) => {
                members.get(members.binary_search_by(|(other, _)| (**other).cmp(name)).ok()?).map(|(_, value)| value)
            }
            Self::List(items) => items.get(name.parse::<usize>().ok()?),
            _ => None,
        }
    }

    /// The value at a path such as `account.owners.0`. The empty path gives the value itself.
    pub fn at(&self, path: &str) -> Option<&Self> {
        if path.is_empty() { Some(self) } else { path.split('.').try_fold(self, Self::child) }
    }

    pub fn is_truthy(&self) -> bool {
        match self {
            Self::Null => false,
            Self::Bool(truth) => *truth,
            Self::Integer(number) => *number != 0,
            Self::Float(number) => number.abs() > 0.0,
            Self::Text(text) => !text.is_empty(),
            Self::List(items) => !items.is_empty(),
            Self::Object(members) => !members.is_empty(),
        }
    }

    /// The value as an operand of arithmetic. Null and empty text are 0.
    pub fn to_float(&self) -> Option<f64> {
        match self {
            Self::Null => Some(0.0),
            Self::Bool(truth) => Some(f64::from(*truth)),
            Self::Text(text) if text.is_empty() => Some(0.0),
            Self::Text(text) => parse_float(text),
            _ => self.as_float(),
        }
    }

    /// The value as an operand of `cat` or `substr`. Null is empty.
    pub fn to_text(&self) -> Cow<'_, str> {
        match (self, self.as_integer()) {
            (Self::Null, _) => "".into(),
            (Self::Text(text), _) => Cow::Borrowed(text),
            (Self::Float(_), Some(whole)) => format!("{whole}.0").into(),
            (Self::Float(number), _) if number.fract().abs() > 0.0 => number.to_string().into(),
            _ => self.to_json().into(),
        }
    }

    pub fn to_json(&self) -> String {
        let join = |parts: Vec<String>| parts.join(",");
        match self {
            Self::Null => "null".into(),
            Self::Bool(truth) => truth.to_string(),
            Self::Integer(number) => number.to_string(),
            Self::Float(number) => Value::from(*number).to_string().replace('+', ""),
            Self::Text(text) => quote(text),
            Self::List(items) => format!("[{}]", join(items.iter().map(Self::to_json).collect())),
            Self::Object(members) => {
                let members = members.iter().map(|(name, value)| format!("{}:{}", quote(name), value.to_json()));
                format!("{{{}}}", join(members.collect()))
            }
        }
    }

    /// `===`. As in JavaScript, numbers are compared as floats.
    pub fn strictly_equals(&self, other: &Self) -> bool {
        self.as_float().map_or_else(|| self == other, |number| other.as_float() == Some(number))
    }

    /// `==`. It fails for a number and text that is not one, and for a list or object that the other is not like.
    pub fn loosely_equals(&self, other: &Self) -> Outcome<bool> {
        Ok(match (self, other) {
            (Self::Object(_), Self::Object(_)) => false,
            (Self::List(_), Self::List(_)) if self == other => true,
            (Self::List(_) | Self::Object(_), _) | (_, Self::List(_) | Self::Object(_)) => return Err(BadArgument),
            (Self::Text(text), value) | (value, Self::Text(text)) => match value.as_float() {
                Some(number) => parse_float(text).ok_or(BadArgument)? == number,
                None => **text == value.to_text(),
            },
            _ => self.to_float() == other.to_float(),
        })
    }

    /// The order for `<` and its relatives, or none if all four are false. Two texts are compared by their bytes.
    pub fn compare(&self, other: &Self) -> Outcome<Option<Ordering>> {
        match (self, other) {
            (Self::Text(left), Self::Text(right)) => Ok(Some(left.cmp(right))),
            (Self::List(_) | Self::Object(_), _) | (_, Self::List(_) | Self::Object(_)) => Err(BadArgument),
            _ => match self.to_float().zip(other.to_float()) {
                Some((left, right)) => Ok(left.partial_cmp(&right)),
                None if self.as_float().or(other.as_float()).is_some() => Err(BadArgument),
                None => Ok(None),
            },
        }
    }
}

impl PartialEq for Data {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Bool(left), Self::Bool(right)) => left == right,
            (Self::Integer(left), Self::Integer(right)) => left == right,
            (Self::Text(left), Self::Text(right)) => left == right,
            (Self::List(left), Self::List(right)) => left == right,
            (Self::Object(left), Self::Object(right)) => left == right,
            _ => self.as_float().is_some_and(|number| other.as_float() == Some(number)),
        }
    }
}

/// Accepts what `str::parse` does, but has serde_json convert the digits, because the standard library's parser
/// adds a 10 kB table to the wasm. The two can differ in the last bit, past 15 digits or a power of ten beyond 22.
fn parse_float(text: &str) -> Option<f64> {
    fn unsigned(text: &str) -> &str {
        text.strip_prefix(['+', '-']).unwrap_or(text)
    }
    let sign = if text.starts_with('-') { -1.0 } else { 1.0 };
    let text = unsigned(text).to_ascii_lowercase();
    match text.as_str() {
        "inf" | "infinity" => return Some(sign * f64::INFINITY),
        "nan" => return Some(f64::NAN),
        _ => {}
    }
    let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let are_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let digits = format!("{whole}{fraction}");
    if !are_digits(&digits) || !are_digits(unsigned(exponent)) {
        return None;
    }
    let significant = digits.trim_matches('0');
    if significant.is_empty() {
        return Some(0.0);
    }
    let shift = (digits.len() - digits.trim_end_matches('0').len()) as i64 - fraction.len() as i64;
    let huge = if exponent.starts_with('-') { i64::MIN } else { i64::MAX };
    let json = match exponent.parse().unwrap_or(huge).saturating_add(shift) {
        // Written as an integer, so that serde_json rounds it once.
        zeros @ 0..20 => format!("{significant}{}", "0".repeat(zeros as usize)),
        power => format!("{significant}e{power}"),
    };
    // The JSON is valid, so the only possible error is a number too large.
    let number = serde_json::from_slice::<Value>(json.as_bytes()).ok().and_then(|number| number.as_f64());
    Some(sign * number.unwrap_or(f64::INFINITY))
}

#[cfg(test)]
mod tests {
    use super::parse_float;

    #[test]
    fn text_is_read_as_the_standard_library_reads_it() {
        let edges = "1e999 -1e-999 1e99999999999999999999 0e999 -Infinity inf NaN 9007199254740993 1700000000123456700 \
                     19.990000000000000000 0.1 52.3675733 1_000 0x10 １";
        let mut random = fastrand::Rng::with_seed(1);
        let mut draw = || (0..random.u8(..7)).map(|_| char::from(*random.choice(b"0001259..eE+- ").unwrap())).collect();
        for text in (0..20_000).map(|_| draw()).chain(edges.split(' ').map(String::from)) {
            let ours = parse_float(&text);
            let theirs = text.parse::<f64>().ok();
            let close = |(ours, theirs): (f64, f64)| {
                let is_extreme = !(1e-15..1e22).contains(&theirs.abs());
                ours == theirs || ours.is_nan() && theirs.is_nan() || is_extreme && (ours / theirs - 1.0).abs() < 1e-15
            };
            assert!(ours.zip(theirs).map_or(ours == theirs, close), "{text:?}: {ours:?}, not {theirs:?}");
        }
    }
}
