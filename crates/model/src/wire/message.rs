//! A call to the Writer as text: its name, `{name: field}` or `{name: [fields]}`. A second member says whose call it is.

use crate::error::Fault;
use crate::format::keys::Digest;
use crate::format::token::Grant;
use crate::json;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use std::collections::BTreeMap;

/// It sorts after every call's name, so a Writer of an earlier build passes over it.
const CALLER: &str = "~caller";

/// The editor on whose behalf a call is made. A visitor's call has none.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Caller {
    pub grant: Grant,
    /// A named token's hash, by which the Writer checks that it has not been revoked.
    pub hash: Option<Digest>,
}

/// Adds the caller to an encoded call.
pub fn signed(call: String, caller: Option<&Caller>) -> String {
    let Some(caller) = caller.map(json::write) else { return call };
    match call.strip_suffix('}') {
        Some(open) => format!("{open},\"{CALLER}\":{caller}}}"),
        None => format!("{{{call}:[],\"{CALLER}\":{caller}}}"),
    }
}

/// The caller that [`signed`] added, if any.
pub fn caller_of(message: &str) -> Result<Option<Caller>, Fault> {
    members(message).and_then(|mut members| members.remove(CALLER)).map(|caller| json::read(caller.get())).transpose()
}

fn members(message: &str) -> Option<BTreeMap<String, &RawValue>> {
    serde_json::from_str(message).ok()
}

pub(super) fn encode(name: &str, fields: &[String]) -> String {
    match fields {
        [] => format!("\"{name}\""),
        [field] => format!("{{\"{name}\":{field}}}"),
        _ => format!("{{\"{name}\":[{}]}}", fields.join(",")),
    }
}

/// A message's name, and the JSON of its fields.
pub(super) fn split(message: &str) -> Result<(String, &str), Fault> {
    match members(message).and_then(|mut call| call.pop_first()) {
        Some((name, value)) => Ok((name, value.get())),
        None => Ok((json::read(message)?, "[]")),
    }
}

pub(super) fn fields(value: &str, count: usize) -> Result<std::vec::IntoIter<&str>, Fault> {
    let list = || serde_json::from_str::<Vec<&RawValue>>(value).map_err(|error| Fault(error.to_string()));
    Ok(if count == 1 { vec![value] } else { list()?.into_iter().map(RawValue::get).collect() }.into_iter())
}
