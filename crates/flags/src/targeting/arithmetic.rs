//! The operators on numbers. Each gives none if an operand is unusable. A single operand that is a list stands
//! for its items.

use super::{Data, Operator};

pub fn apply(operator: Operator, arguments: &[Data]) -> Option<Data> {
    let list = if let [only] = arguments { only.as_list() } else { None };
    let operands = list.unwrap_or(arguments);
    // Which operands are exact matters only beyond 2^53, where a float is no longer exact too.
    let integer = if arguments.len() <= 2 { converted_integer } else { Data::as_integer };
    match (operator, operands, list) {
        (Operator::Add, ..) => fold(operator, &Data::Integer(0), operands, integer),
        (Operator::Multiply, ..) => fold(operator, &Data::Integer(1), operands, integer),
        (Operator::Subtract, [_], None) => fold(operator, &Data::Integer(0), operands, Data::as_integer),
        (Operator::Subtract, [first, rest @ ..], None) => fold(operator, first, rest, converted_integer),
        (Operator::Subtract, [first, rest @ ..], Some(_)) => fold(operator, first, rest, |_| None),
        (Operator::Divide, [only], None) => Some(Data::number(1.0 / only.to_float().filter(|number| *number != 0.0)?)),
        (Operator::Divide, [left, right], None) if has_remainder(left, right) => {
            Some(Data::Float(left.to_float()? / right.to_float()?))
        }
        (Operator::Remainder, [_], _) => None,
        (Operator::Divide | Operator::Remainder, [first, rest @ ..], _) => divide(operator, first, rest),
        (Operator::Min | Operator::Max, [only], None) => only.as_float().map(|_| only.clone()),
        (Operator::Min, [_, ..], _) => extreme(operands, -1.0),
        (Operator::Max, [_, ..], _) => extreme(operands, 1.0),
        _ => None,
    }
}

fn converted_integer(value: &Data) -> Option<i64> {
    match value {
        Data::Text(text) if !text.is_empty() => text.parse().ok(),
        Data::Integer(number) => Some(*number),
        _ => Data::Float(value.to_float()?).as_integer(),
    }
}

/// The quotient of two integers with a remainder is a float, even if it is so large that it rounds to a whole number.
fn has_remainder(left: &Data, right: &Data) -> bool {
    let integer = |value: &Data| Data::Float(value.to_float()?).as_integer();
    let remainder = integer(left).zip(integer(right)).and_then(|(left, right)| left.checked_rem(right));
    remainder.is_some_and(|remainder| remainder != 0)
}

/// Adds, subtracts or multiplies: exactly while `integer` accepts the operands and nothing overflows, then as floats.
fn fold(operator: Operator, first: &Data, rest: &[Data], integer: fn(&Data) -> Option<i64>) -> Option<Data> {
    let mut exact = integer(first);
    let mut float = first.to_float()?;
    for operand in rest {
        let pair = exact.zip(integer(operand));
        let operand = operand.to_float()?;
        (exact, float) = match operator {
            Operator::Add => (pair.and_then(|(left, right)| left.checked_add(right)), float + operand),
            Operator::Subtract => (pair.and_then(|(left, right)| left.checked_sub(right)), float - operand),
            _ => (pair.and_then(|(left, right)| left.checked_mul(right)), float * operand),
        };
        float = exact.map_or(float, |exact| exact as f64);
    }
    Some(exact.map_or(Data::number(float), Data::Integer))
}

/// Dividing an integer by the integer 0 fails. Any other division by zero gives the largest float of that sign.
fn divide(operator: Operator, first: &Data, rest: &[Data]) -> Option<Data> {
    let mut result = first.clone();
    for operand in rest {
        let dividend = result.to_float()?;
        let divisor = operand.to_float()?;
        if divisor == 0.0 {
            let saturated = if dividend.abs() > 0.0 { f64::MAX.copysign(dividend) } else { 0.0 };
            return result.as_integer().and(operand.as_integer()).is_none().then(|| Data::number(saturated));
        }
        result = Data::number(if operator == Operator::Divide { dividend / divisor } else { dividend % divisor });
    }
    Some(Data::number(result.to_float()?))
}

/// The first operand that is greatest when multiplied by `sign`. Nothing is converted to a number.
fn extreme(operands: &[Data], sign: f64) -> Option<Data> {
    let mut best = &Data::Null;
    let mut greatest = f64::NEG_INFINITY;
    for operand in operands {
        let number = sign * operand.as_float()?;
        if number > greatest {
            best = operand;
            greatest = number;
        }
    }
    Some(best.clone())
}
