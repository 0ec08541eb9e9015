//! `flag`. A change is made to the config as it is now and stored only if it still is, so nobody's edit is lost.

mod definition;

use super::document;
use crate::client::api::{Api, escape};
use crate::json::{self, Json, Object};
use crate::output::report::{Report, table};
use crate::output::time;
use crate::problem::Problem;
use anyhow::{Context, Result, bail};
use definition::Definition;
use serde::Deserialize;
use serde_json::json;

/// Each lost race is another editor's success, so this many can change flags at the same moment.
const RACES: usize = 20;

#[derive(clap::Subcommand)]
pub enum Flag {
    /// List the flags and constants
    List,
    /// Change one flag, or make it, and leave the rest of the config alone
    Set {
        /// The flag's name
        key: String,
        /// The name or value of one of its variants. For a constant or a new flag: on, off, JSON or text
        #[arg(required_unless_present = "disable", allow_negative_numbers = true)]
        value: Option<String>,
        /// Disable the flag after this long, such as 1h
        #[arg(long = "for", value_name = "DURATION", value_parser = time::parse_duration)]
        duration: Option<u64>,
        /// Disable the flag now, so that each client uses its own default
        #[arg(long, conflicts_with_all = ["value", "duration"])]
        disable: bool,
    },
    /// Ask the Worker what one flag, or each, is for a user
    Eval {
        /// The flag's name [default: every flag]
        key: Option<String>,
        /// The user's targetingKey
        #[arg(long, value_name = "ID")]
        user: Option<String>,
        /// The rest of the evaluation context, such as '{"country": "NL"}'
        #[arg(long, value_name = "JSON", value_parser = json::parse_object)]
        context: Option<Object>,
    },
}

#[derive(Deserialize)]
struct Evaluations {
    flags: Vec<Evaluation>,
}

#[derive(Deserialize)]
struct Evaluation {
    key: String,
    value: Option<Json>,
    variant: Option<String>,
    #[serde(alias = "errorCode")]
    reason: Option<String>,
}

impl Flag {
    pub fn run(self, api: &Api) -> Result<Report> {
        match self {
            Self::List => list(api),
            Self::Set { key, value, duration, .. } => {
                set(api, &key, value.as_deref(), duration.map(|seconds| time::now() + seconds))
            }
            Self::Eval { key, user, context } => {
                let mut context = context.unwrap_or_default();
                context.extend(user.map(|user| ("targetingKey".into(), Json::scalar(user))));
                evaluate(api, key.as_deref(), &context)
            }
        }
    }
}

fn cell(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".into(), |value| value.to_string())
}

fn list(api: &Api) -> Result<Report> {
    let flags = api.get("config")?.parse::<Definition>()?.summaries();
    let rows = flags.iter().map(|flag| {
        let targeting = if flag.targeting { "yes" } else { "no" };
        [
            flag.key.clone(),
            flag.state.into(),
            targeting.into(),
            time::date_or_dash(flag.expires),
            cell(flag.value.as_ref()),
        ]
    });
    Report::new(json!({ "flags": flags }), table(["KEY", "STATE", "TARGETING", "EXPIRES", "VALUE"], rows))
}

fn set(api: &Api, key: &str, value: Option<&str>, expires: Option<u64>) -> Result<Report> {
    for _ in 0..RACES {
        let current = api.get("config")?;
        let etag = current.etag.clone().context("The config came with no ETag, so it cannot be edited safely.")?;
        let mut definition: Definition = current.parse()?;
        let verb = if definition.summary(key).is_some() { "Set" } else { "Created" };
        match value {
            Some(value) => definition.set(key, value, expires)?,
            None => definition.disable(key)?,
        }
        // Indenting a config that came on one line could put it over the size limit.
        let is_indented = current.json.get().contains('\n') || current.json.get() == "{}";
        let text =
            if is_indented { serde_json::to_string_pretty(&definition) } else { serde_json::to_string(&definition) }?;
        let reply = match document::store(api, "config", &text, Some(etag)) {
            Err(error) if Problem::code_of(&error) == Some("precondition") => continue,
            outcome => outcome?,
        };
        let Some(flag) = value.and(definition.summary(key)) else { return reply.report(format!("Disabled {key}.")) };
        let until = expires.map(|expires| format!(" until {}", time::date(expires))).unwrap_or_default();
        let targeting = if flag.targeting { " Its targeting still comes first." } else { "" };
        return reply.report(format!("{verb} {key} = {}{until}.{targeting}", cell(flag.value)));
    }
    bail!("Others changed the config {RACES} times in a row, so {key} was not changed. Try again.")
}

fn evaluate(api: &Api, key: Option<&str>, context: &Object) -> Result<Report> {
    let one = key.map(|key| format!("/{}", escape(key))).unwrap_or_default();
    let reply = api.post(&format!("ofrep/v1/evaluate/flags{one}"), &json!({ "context": context }))?;
    let flags = if key.is_some() { vec![reply.parse()?] } else { reply.parse::<Evaluations>()?.flags };
    let rows = flags.into_iter().map(|flag| [flag.key, cell(flag.variant), cell(flag.reason), cell(flag.value)]);
    reply.report(table(["KEY", "VARIANT", "REASON", "VALUE"], rows))
}
