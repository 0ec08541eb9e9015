//! Reads compiled redirects as they are stored: `{sorted, rest}`, or the one list of rules that format 1 wrote.

use super::{RedirectRule, Redirects, SortedRules};
use serde::Deserialize;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};
use std::fmt;

impl<'de> Deserialize<'de> for Redirects {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(EitherForm)
    }
}

struct EitherForm;

impl<'de> Visitor<'de> for EitherForm {
    type Value = Redirects;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("compiled redirects")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, rules: A) -> Result<Redirects, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(rules)).map(Vec::into)
    }

    fn visit_map<A: MapAccess<'de>>(self, members: A) -> Result<Redirects, A::Error> {
        #[derive(Deserialize)]
        struct Stored {
            sorted: SortedRules,
            rest: Vec<RedirectRule>,
        }
        Stored::deserialize(MapAccessDeserializer::new(members))
            .map(|Stored { sorted, rest }| Redirects { sorted, rest })
    }
}
