//! `flag`. A change names one flag and only what it changes there, so nobody else's edit is lost.

use super::note::NoteOptions;
use crate::client::api::{Api, escape};
use crate::client::flags::Flags;
use crate::json::{self, Json, Object};
use crate::output::report::{Report, table};
use crate::output::time;
use crate::problem::Problem;
use anyhow::Result;
use newsstand_flags::edit::{FlagEdit, FlagKind, FlagState, FlagSummary};
use newsstand_model::api::Note;
use newsstand_model::units::Seconds;
use serde::{Deserialize, Serialize};
use serde_json::{json, value::RawValue};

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
        /// Remove its targeting, so that everyone gets this value. That ends a split
        #[arg(long, conflicts_with = "disable")]
        everyone: bool,
        #[command(flatten)]
        note: NoteOptions,
    },
    /// Remove one flag or constant
    Rm {
        /// The flag's name
        key: String,
        #[command(flatten)]
        note: NoteOptions,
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

/// A flag as `flag list` shows it.
#[derive(Serialize)]
struct Row {
    key: String,
    state: &'static str,
    /// A constant's value, or that of the default variant.
    value: Option<Box<RawValue>>,
    targeting: bool,
    expires: Option<Seconds>,
}

#[derive(Serialize)]
struct Rows {
    flags: Vec<Row>,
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
            Self::Set { key, value, duration, disable, everyone, note } => {
                let expires = duration.map(|seconds| time::now().0 + seconds);
                let drop_expiry = !disable && expires.is_none();
                let edit = FlagEdit { value, enabled: Some(!disable), expires, drop_expiry, drop_targeting: everyone };
                set(api, &key, &edit, &note.resolve(api, None)?)
            }
            Self::Rm { key, note } => remove(api, &key, &note.resolve(api, None)?),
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

impl Row {
    fn of(flag: FlagSummary) -> Result<Self> {
        let state = match (flag.kind, flag.state) {
            (FlagKind::Constant, _) => "constant",
            (_, FlagState::Disabled) => "disabled",
            _ if flag.expired => "expired",
            _ => "enabled",
        };
        let value = flag.json.map(RawValue::from_string).transpose()?;
        Ok(Self { key: flag.key, state, value, targeting: flag.targeting, expires: flag.expires.map(Seconds) })
    }
}

fn list(api: &Api) -> Result<Report> {
    let rows = Rows { flags: Flags::fetch(api)?.flags.into_iter().map(Row::of).collect::<Result<_>>()? };
    let cells = rows.flags.iter().map(|flag| {
        let targeting = if flag.targeting { "yes" } else { "no" };
        let expires = time::date_or_dash(flag.expires);
        let value = cell(flag.value.as_ref());
        [flag.key.clone(), flag.state.into(), targeting.into(), expires, value]
    });
    Report::new(&rows, table(["KEY", "STATE", "TARGETING", "EXPIRES", "VALUE"], cells))
}

fn set(api: &Api, key: &str, edit: &FlagEdit, note: &Note) -> Result<Report> {
    let before = Flags::fetch(api)?;
    let reply = before.edit(api, key, edit, note)?;
    if edit.value.is_none() {
        return reply.report(format!("Disabled {key}."));
    }
    let verb = if before.get(key).is_some() { "Set" } else { "Created" };
    // The change is made, so a failure to describe it must not be reported as its own.
    let after = Flags::fetch(api).ok();
    let Some(flag) = after.as_ref().and_then(|flags| flags.get(key)) else {
        return reply.report(format!("{verb} {key}."));
    };
    let expires = flag.expires.map(|expires| time::date(Seconds(expires))).unwrap_or_default();
    let ending = match flag.expires {
        Some(_) if flag.expired => {
            format!(", but it gives no value: the config's top-level metadata expired at {expires}")
        }
        Some(_) => format!(" until {expires}"),
        None => String::new(),
    };
    let targeting =
        if flag.targeting { " Its targeting still comes first. To remove that, add --everyone." } else { "" };
    Ok(reply
        .report(format!("{verb} {key} = {}{ending}.{targeting}", cell(flag.json.as_ref())))?
        .unfinished_unless(!flag.expired))
}

fn remove(api: &Api, key: &str, note: &Note) -> Result<Report> {
    let flags = Flags::fetch(api)?;
    let absent = || Problem::new("not-found", format!("There is no flag {key}. See `newsstand flag list`."));
    flags.get(key).ok_or_else(absent)?;
    flags.remove(api, key, note)?.report(format!("Removed {key}."))
}

fn evaluate(api: &Api, key: Option<&str>, context: &Object) -> Result<Report> {
    let one = key.map(|key| format!("/{}", escape(key))).unwrap_or_default();
    let reply = api.post(&format!("ofrep/v1/evaluate/flags{one}"), &json!({ "context": context }))?;
    let flags = if key.is_some() { vec![reply.parse()?] } else { reply.parse::<Evaluations>()?.flags };
    let rows = flags.into_iter().map(|flag| [flag.key, cell(flag.variant), cell(flag.reason), cell(flag.value)]);
    reply.report(table(["KEY", "VARIANT", "REASON", "VALUE"], rows))
}
