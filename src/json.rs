//! JSON in two tempers: strict for what people send, lenient for what is stored.

use crate::error::{Problem, Result};
use crate::ports::Fault;
use serde::de::{DeserializeOwned, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use std::{collections::BTreeMap, fmt, iter, marker::PhantomData};

pub fn write(value: &impl Serialize) -> String {
    // Serialising fails only for a map whose keys are not strings, and no record has one.
    serde_json::to_string(value).unwrap_or_default()
}

/// Reads one of newsstand's own records or messages.
pub fn read<T: DeserializeOwned>(json: impl AsRef<[u8]>) -> Result<T, Fault> {
    serde_json::from_slice(json.as_ref()).map_err(|error| Fault(format!("unreadable record: {error}")))
}

/// Reads a large map that was written in order. Collecting builds the tree in one pass, where serde's own way
/// searches it for each member.
pub fn sorted_map<'a, D: Deserializer<'a>, T: Deserialize<'a>>(input: D) -> Result<BTreeMap<String, T>, D::Error> {
    struct Members<T>(PhantomData<T>);

    impl<'a, T: Deserialize<'a>> Visitor<'a> for Members<T> {
        type Value = BTreeMap<String, T>;

        fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
            out.write_str("a map")
        }

        fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            iter::from_fn(|| map.next_entry().transpose()).collect()
        }
    }

    input.deserialize_map(Members(PhantomData))
}

/// Reads a document that someone sent. The error gives the member and the line.
pub fn document<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let mut input = serde_json::Deserializer::from_slice(text(bytes)?.as_bytes());
    let value = serde_path_to_error::deserialize(&mut input).map_err(|error| refusal(&error))?;
    input.end().map_err(|error| refusal(&error))?;
    Ok(value)
}

/// The text of a file that someone saved, less the byte order mark that some editors add.
pub fn text(bytes: &[u8]) -> Result<&str> {
    let text = str::from_utf8(bytes).map_err(|error| Problem::invalid(format!("Save the text as UTF-8: {error}.")))?;
    Ok(text.trim_start_matches('\u{feff}'))
}

fn refusal(error: &dyn fmt::Display) -> Problem {
    Problem::invalid(format!("The JSON is not valid here: {error}."))
}
