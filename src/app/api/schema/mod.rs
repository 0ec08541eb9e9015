//! Generates `docs/openapi.json` and `docs/settings.schema.json` from the Rust types, whose doc comments become the
//! descriptions. It is compiled only for tests, so it adds nothing to the Worker.
//!
//! A test fails while a committed file is stale. To rewrite both: `UPDATE_SCHEMAS=1 cargo test --lib schema`.

mod external;
mod openapi;
mod operation;
pub mod vocabulary;

use newsstand_model::format::settings::Settings;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{Schema, json_schema};
use serde::Serialize;
use serde_json::Value;
use std::{env, fs, path::Path};

/// The options that both files are generated with.
fn options() -> SchemaSettings {
    SchemaSettings::draft2020_12().with_transform(RecursiveTransform(tidy))
}

/// Removes what only reflects the Rust source: formats such as `uint64`, null defaults and a comment's line breaks.
fn tidy(schema: &mut Schema) {
    if schema.remove("format").is_some_and(|format| format == "uint32") {
        schema.insert("maximum".into(), u32::MAX.into());
    }
    if schema.get("default").is_some_and(Value::is_null) {
        schema.remove("default");
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
}

/// Forbids unknown fields, as `Settings::from_document` does. The types accept them, since they also read stored copies.
fn deny_unknown_fields(schema: &mut Schema) {
    if schema.get("type").is_some() && schema.get("properties").is_some() {
        schema.insert("additionalProperties".into(), false.into());
    }
}

fn settings_schema() -> Schema {
    let options = options().with(|options| options.inline_subschemas = true);
    let generator = options.with_transform(RecursiveTransform(deny_unknown_fields)).into_generator();
    let mut schema = generator.into_root_schema_for::<Settings>();
    schema.insert("title".into(), "newsstand settings".into());
    schema.ensure_object()["properties"]["$schema"] =
        json_schema!({ "type": "string", "description": "For editors. The Worker ignores it." }).into();
    schema
}

fn assert_current(file: &str, document: &impl Serialize) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(file);
    let generated = serde_json::to_string_pretty(document).unwrap() + "\n";
    if env::var_os("UPDATE_SCHEMAS").is_some() {
        fs::write(&path, &generated).unwrap();
    }
    // Git may check the file out with CRLF.
    let is_current = fs::read_to_string(&path).unwrap().lines().eq(generated.lines());
    assert!(is_current, "{file} is stale. Run: UPDATE_SCHEMAS=1 cargo test --lib schema");
}

#[test]
fn the_committed_openapi_file_is_current() {
    assert_current("docs/openapi.json", &openapi::document());
}

#[test]
fn the_committed_settings_schema_is_current() {
    assert_current("docs/settings.schema.json", &settings_schema());
}
