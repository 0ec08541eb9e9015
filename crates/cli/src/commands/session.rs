//! `session`. The text shows the login link, which is good once; the lasting token is only in `--json`.

use crate::client::api::{Api, escape};
use crate::json;
use crate::output::report::{Report, count, table};
use crate::output::time;
use anyhow::Result;
use newsstand_model::api::sessions::{NewSession, Revoked, SessionCreated, SessionList};
use serde_json::json;

#[derive(clap::Subcommand)]
pub enum Session {
    /// Make a session, and print its login link
    Create(Create),
    /// List the sessions that have not ended
    List {
        /// List only the sessions of this subject
        #[arg(long)]
        subject: Option<String>,
    },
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

#[derive(clap::Args)]
pub struct Create {
    /// Who it is for, such as a user id
    subject: String,
    /// How long it lasts, such as 12h or 30d
    #[arg(long, value_name = "DURATION", value_parser = time::parse_duration)]
    ttl: Option<u64>,
    /// What private routes and flags may know of the subject, such as '{"tier": "gold"}'
    #[arg(long, value_name = "JSON", value_parser = json::parse_object)]
    claims: Option<json::Object>,
}

impl Session {
    pub fn run(self, api: &Api) -> Result<Report> {
        match self {
            Self::Create(Create { subject, ttl, claims }) => {
                let claims = serde_json::from_value(serde_json::to_value(claims)?)?;
                let reply = api.post("sessions", &NewSession { subject, ttl, claims })?;
                let SessionCreated { id, login_url, expires, .. } = reply.parse()?;
                let expires = time::date(expires);
                reply.report(format!("Session {id} lasts until {expires}. Log in within two minutes at:\n{login_url}"))
            }
            Self::List { subject } => list(api, subject.as_deref()),
            Self::Revoke { id, subject } => {
                let reply = api.delete(&match id {
                    Some(id) => format!("sessions/{}", escape(&id)),
                    None => format!("sessions?subject={}", escape(&subject.unwrap_or_default())),
                })?;
                reply.report(format!("Revoked {}.", count(reply.parse::<Revoked>()?.revoked as usize, "session")))
            }
        }
    }
}

fn list(api: &Api, subject: Option<&str>) -> Result<Report> {
    let filter = subject.map(|subject| format!("subject={}&", escape(subject))).unwrap_or_default();
    let mut sessions = Vec::new();
    let mut cursor = Some(String::new());
    while let Some(after) = cursor {
        let page: SessionList = api.get(&format!("sessions?{filter}cursor={}", escape(&after)))?.parse()?;
        sessions.extend(page.sessions);
        cursor = page.cursor;
    }
    let rows = sessions
        .iter()
        .map(|it| [it.id.clone(), it.subject.clone(), time::date(it.expires), json!(it.claims).to_string()]);
    Report::new(json!({ "sessions": sessions }), table(["ID", "SUBJECT", "EXPIRES", "CLAIMS"], rows))
}
