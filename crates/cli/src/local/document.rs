//! The settings or the config, from a JSON, YAML or TOML file.

use super::{disk, yaml};
use crate::json::{self, Json, Object};
use anyhow::{Context, Result, ensure};
use newsstand_model::limits::FILE_BYTES;
use std::path::Path;

/// The parser for a file whose extension says that it is not JSON.
fn converter(file: &Path) -> Option<fn(&str) -> Result<Json>> {
    match file.extension()?.to_ascii_lowercase().to_str()? {
        "toml" => Some(|text| Ok(toml::Value::Table(text.parse()?).into())),
        "yaml" | "yml" => Some(yaml::parse),
        _ => None,
    }
}

/// A file as the text of a JSON object.
pub fn read(file: &Path) -> Result<String> {
    let text = disk::read_text(file, FILE_BYTES)?;
    if let Some(convert) = converter(file) {
        // An empty file is most often a failed copy, and as settings it would make every private route public.
        ensure!(!text.trim().is_empty(), "{} is empty. To clear everything, give the JSON {{}}.", file.display());
        let json = convert(&text).with_context(|| file.display().to_string())?;
        return Ok(serde_json::to_string_pretty(&json)?);
    }
    serde_json::from_str::<Object>(&text).with_context(|| format!("{} is not a JSON object", file.display()))?;
    Ok(text)
}

/// Whether [`read`] gives other text than the file's, so that the Worker's line numbers are not the file's.
pub fn is_converted(file: &Path) -> bool {
    converter(file).is_some()
}

/// A file's members. A key that is given twice is refused, since one of its values would be lost here.
pub fn read_object(file: &Path) -> Result<Object> {
    let text = read(file)?;
    json::refuse_repeated_keys(&text).with_context(|| file.display().to_string())?;
    Ok(serde_json::from_str(&text)?)
}
