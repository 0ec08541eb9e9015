//! Strict JSON parsing for requests, and lenient parsing for stored records.

mod strict;

use crate::error::{Fault, Problem, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::fmt::Display;
use strict::Strict;

pub fn write(value: &impl Serialize) -> String {
    // Serialising fails only for a map whose keys are not strings, and no record has one.
    serde_json::to_string(value).unwrap_or_default()
}

/// Reads one of newsstand's own records or messages.
pub fn read<T: DeserializeOwned>(json: impl AsRef<[u8]>) -> Result<T, Fault> {
    serde_json::from_slice(json.as_ref()).map_err(unreadable)
}

fn unreadable(error: serde_json::Error) -> Fault {
    Fault(format!("unreadable record: {error}"))
}

/// Reads a document that someone sent. The error gives the member and the line.
pub fn document<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let mut input = serde_json::Deserializer::from_slice(text(bytes)?.as_bytes());
    let document = serde_path_to_error::deserialize(Strict(&mut input)).map_err(refusal)?;
    input.end().map_err(refusal)?;
    Ok(document)
}

/// The text of a file that someone saved, less the byte order mark that some editors add.
pub fn text(bytes: &[u8]) -> Result<&str> {
    let text = str::from_utf8(bytes).map_err(|error| Problem::invalid(format!("Save the text as UTF-8: {error}.")))?;
    Ok(text.trim_start_matches('\u{feff}'))
}

fn refusal(error: impl Display) -> Problem {
    Problem::invalid(format!("The JSON is not valid here: {error}."))
}

#[cfg(test)]
mod tests;
