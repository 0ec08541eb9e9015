//! flagd's `fractional`: a key always falls in the same weighted bucket, here and in every other flagd evaluator.

use super::{Data, Operator, Rule};

/// A bucket's name and weight, from its rule and that rule's value. A computed name must be text, but one that is
/// written out may also be a boolean or a number.
pub fn bucket(rule: &Rule, value: &Data) -> Option<(Data, i64)> {
    let (name, rest) = value.as_list()?.split_first()?;
    let is_written = match rule {
        Rule::List(items) => items.first().is_some_and(|name| name.literal().is_some()),
        _ => rule.is_list(),
    };
    let weight = rest.first().and_then(Data::as_integer).unwrap_or(1).max(0);
    (name.as_str().is_some() || is_written && is_scalar(name)).then(|| (name.clone(), weight))
}

/// The commonest rule: a `fractional` on the targeting key, whose buckets are written out and named by text. It can be
/// decided without an evaluator.
pub struct Split(Vec<(Data, i64)>);

impl Split {
    pub fn of(rule: &Rule) -> Option<Self> {
        let Rule::Call(Operator::Fractional, buckets) = rule else { return None };
        let written = |rule: &Rule| bucket(rule, rule.literal()?).filter(|(name, _)| name.as_str().is_some());
        buckets.iter().map(written).collect::<Option<_>>().map(Self)
    }

    /// The name of the variant that the flag `flag_key` gives this visitor.
    pub fn variant(&self, flag_key: &str, targeting_key: &str) -> Option<String> {
        let name = pick(&[flag_key, targeting_key].concat(), &self.0).filter(|_| !targeting_key.is_empty())?;
        name.as_str().map(Into::into)
    }
}

pub fn is_scalar(name: &Data) -> bool {
    !matches!(name, Data::Null | Data::List(_) | Data::Object(_))
}

/// The name of the bucket that `key` falls in. Computed weights can exceed flagd's limit, and then wrap around.
pub fn pick(key: &str, buckets: &[(Data, i64)]) -> Option<Data> {
    let total = buckets.iter().fold(0_i64, |total, (_, weight)| total.wrapping_add(*weight));
    let point = u64::from(murmur3(key.as_bytes())).wrapping_mul(u64::try_from(total).ok().filter(|n| *n > 0)?) >> 32;
    let mut end = 0_u64;
    let holds_point = |(_, weight): &&(Data, i64)| {
        end = end.wrapping_add(*weight as u64);
        point < end
    };
    buckets.iter().find(holds_point).map(|(name, _)| name.clone())
}

/// MurmurHash3's 32-bit hash, with seed 0.
fn murmur3(bytes: &[u8]) -> u32 {
    let mut hash = 0_u32;
    for chunk in bytes.chunks(4) {
        let word = chunk.iter().rev().fold(0_u32, |word, byte| word << 8 | u32::from(*byte));
        hash ^= word.wrapping_mul(0xcc9e_2d51).rotate_left(15).wrapping_mul(0x1b87_3593);
        if chunk.len() == 4 {
            hash = hash.rotate_left(13).wrapping_mul(5).wrapping_add(0xe654_6b64);
        }
    }
    hash ^= bytes.len() as u32;
    hash = (hash ^ hash >> 16).wrapping_mul(0x85eb_ca6b);
    hash = (hash ^ hash >> 13).wrapping_mul(0xc2b2_ae35);
    hash ^ hash >> 16
}
