//! `session`. The text shows the login link, which is good once; the lasting token is only in `--json`.

use crate::client::api::{Api, escape};
use crate::json;
use crate::output::report::{Report, count};
use crate::output::time;
use anyhow::Result;
use serde::{Deserialize, Serialize};

#[derive(clap::Subcommand)]
pub enum Session {
    /// Make a session, and print its login link
    Create(Create),
    /// End one session, or all of a subject's
    Revoke {
        /// The id that `session create` gave
        #[arg(required_unless_present = "subject", conflicts_with = "subject")]
        id: Option<String>,
        /// End all the sessions of this subject
        #[arg(long)]
        subject: Option<String>,
    },
}

#[derive(clap::Args, Serialize)]
pub struct Create {
    /// Who it is for, such as a user id
    subject: String,
    /// How long it lasts, such as 12h or 30d
    #[arg(long, value_name = "DURATION", value_parser = time::parse_duration)]
    #[serde(skip_serializing_if = "Option::is_none")]
    ttl: Option<u64>,
    /// What private routes and flags may know of the subject, such as '{"tier": "gold"}'
    #[arg(long, value_name = "JSON", value_parser = json::parse_object)]
    #[serde(skip_serializing_if = "Option::is_none")]
    claims: Option<json::Object>,
}

#[derive(Deserialize)]
struct Created {
    id: String,
    login_url: String,
    expires: u64,
}

#[derive(Deserialize)]
struct Revoked {
    revoked: usize,
}

impl Session {
    pub fn run(self, api: &Api) -> Result<Report> {
        match self {
            Self::Create(create) => {
                let reply = api.post("sessions", &create)?;
                let Created { id, login_url, expires } = reply.parse()?;
                let expires = time::date(expires);
                reply.report(format!("Session {id} lasts until {expires}. Log in within two minutes at:\n{login_url}"))
            }
            Self::Revoke { id, subject } => {
                let reply = api.delete(&match id {
                    Some(id) => format!("sessions/{}", escape(&id)),
                    None => format!("sessions?subject={}", escape(&subject.unwrap_or_default())),
                })?;
                reply.report(format!("Revoked {}.", count(reply.parse::<Revoked>()?.revoked, "session")))
            }
        }
    }
}
