//! `audit`: which token changed what.

use super::note::first_line;
use crate::client::api::{Api, escape};
use crate::output::report::{Report, table};
use crate::output::{terminal, time};
use anyhow::Result;
use newsstand_model::api::tokens::{AuditEvent, AuditLog};
use serde_json::json;

#[derive(clap::Args)]
pub struct Audit {
    /// List only what this token did, such as blog-ci or ADMIN_TOKEN
    #[arg(long, value_name = "NAME")]
    actor: Option<String>,
    /// List at most this many events, newest first. The Worker keeps 10,000
    #[arg(long, value_name = "N", default_value_t = 50)]
    limit: usize,
}

impl Audit {
    pub fn run(self, api: &Api) -> Result<Report> {
        api.require_format(3, "The audit log's events")?;
        let is_wanted = |event: &AuditEvent| self.actor.is_none() || event.actor == self.actor;
        let mut events = Vec::new();
        let mut route = Some("audit".to_owned());
        while let Some(next) = route.filter(|_| events.len() <= self.limit) {
            let page: AuditLog = api.get(&next)?.parse()?;
            events.extend(page.events.into_iter().filter(is_wanted));
            route = page.cursor.map(|cursor| format!("audit?cursor={}", escape(&cursor)));
        }
        if events.len() > self.limit {
            events.truncate(self.limit);
            terminal::tell(&format!("These are the newest {}. Raise --limit for earlier ones.", self.limit));
        }
        let rows = events.iter().map(|event| {
            let actor = event.actor.clone().unwrap_or_else(|| "-".into());
            [
                time::date(event.date),
                actor,
                event.action.clone(),
                event.target.clone(),
                first_line(&event.message).into(),
            ]
        });
        Report::new(json!({ "events": events }), table(["DATE", "ACTOR", "ACTION", "TARGET", "MESSAGE"], rows))
    }
}
