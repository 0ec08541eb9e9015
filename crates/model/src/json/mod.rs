//! Strict JSON parsing for requests, and lenient parsing for stored records.

mod erased;

use crate::error::{Fault, Problem, Result};
use erased::{Container, Entries, Read};
use serde::Serialize;
use serde::de::{DeserializeOwned, DeserializeSeed, Error as _, MapAccess};
use serde_path_to_error::Track;

pub fn write(value: &impl Serialize) -> String {
    // Serialising fails only for a map whose keys are not strings, and no record has one.
    serde_json::to_string(value).unwrap_or_default()
}

/// Reads one of newsstand's own records or messages.
pub fn read<T: DeserializeOwned>(json: impl AsRef<[u8]>) -> Result<T, Fault> {
    Container(&mut Record(json.as_ref())).next_value().map_err(unreadable)
}

struct Record<'a>(&'a [u8]);

impl Entries for Record<'_> {
    fn next(&mut self, _: bool, read: Read) -> serde_json::Result<()> {
        let mut input = serde_json::Deserializer::from_slice(self.0);
        read.deserialize(&mut input).and_then(|()| input.end())
    }
}

fn unreadable(error: serde_json::Error) -> Fault {
    Fault(format!("unreadable record: {error}"))
}

/// Reads a document that someone sent. The error gives the member and the line.
pub fn document<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    Container(&mut Document(text(bytes)?)).next_value().map_err(refusal)
}

struct Document<'a>(&'a str);

impl Entries for Document<'_> {
    fn next(&mut self, _: bool, read: Read) -> serde_json::Result<()> {
        let mut input = serde_json::Deserializer::from_slice(self.0.as_bytes());
        let mut track = Track::new();
        read.deserialize(serde_path_to_error::Deserializer::new(&mut input, &mut track))
            .map_err(|error| serde_json::Error::custom(serde_path_to_error::Error::new(track.path(), error)))?;
        input.end()
    }
}

/// The text of a file that someone saved, less the byte order mark that some editors add.
pub fn text(bytes: &[u8]) -> Result<&str> {
    let text = str::from_utf8(bytes).map_err(|error| Problem::invalid(format!("Save the text as UTF-8: {error}.")))?;
    Ok(text.trim_start_matches('\u{feff}'))
}

fn refusal(error: serde_json::Error) -> Problem {
    Problem::invalid(format!("The JSON is not valid here: {error}."))
}

#[cfg(test)]
mod tests;
