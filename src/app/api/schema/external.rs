//! The bodies that the Worker has no struct for, because it passes them on or a standard defines them.
#![allow(dead_code, reason = "these types exist only for their schemas")]

use newsstand_model::constraints::NAME;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Serialize;
use serde_json::{Map, Value};

type Object = Map<String, Value>;

#[derive(JsonSchema)]
#[schemars(inline)]
pub struct PlainName(#[schemars(pattern(NAME))] String);

/// A flagd flag definition, or plain JSON. See flags.md.
#[derive(JsonSchema)]
pub struct Config(Object);

/// The options of `ctx.cache.purge`.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WorkersCachePurge {
    tags: Option<Vec<String>>,
    path_prefixes: Option<Vec<String>>,
    purge_everything: Option<bool>,
}

#[derive(JsonSchema)]
pub struct PasswordForm {
    password: String,
    /// The path of this site to go to afterwards. The default is `/`.
    next: Option<String>,
}

#[derive(JsonSchema)]
pub struct EvaluationRequest {
    /// What targeting rules may read. A session's subject and claims override it.
    context: Option<Object>,
}

/// A flag's value. With no `value`, the caller uses its own default.
#[derive(JsonSchema, Serialize)]
pub struct Evaluation {
    key: String,
    reason: String,
    #[serde(skip_serializing_if = "Value::is_null")]
    value: Value,
    #[serde(skip_serializing_if = "String::is_empty")]
    variant: String,
    #[serde(skip_serializing_if = "Object::is_empty")]
    metadata: Object,
}

#[derive(JsonSchema, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct EvaluationError {
    #[serde(skip_serializing_if = "String::is_empty")]
    key: String,
    error_code: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    error_details: String,
}

#[derive(JsonSchema, Serialize)]
#[serde(untagged)]
enum EvaluationResult {
    Success(Evaluation),
    Failure(EvaluationError),
}

#[derive(JsonSchema, Serialize)]
pub struct BulkEvaluation {
    flags: Vec<EvaluationResult>,
    /// The config's own `metadata`, for a caller with a token.
    #[serde(skip_serializing_if = "Object::is_empty")]
    metadata: Object,
}

/// A reference to the settings' schema, which is a file of its own.
pub fn settings(_: &mut SchemaGenerator) -> Schema {
    json_schema!({ "$ref": "settings.schema.json" })
}
