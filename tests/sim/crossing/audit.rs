//! The audit log has each change that had an effect, in order, with its actor, and after an adoption too.

use crate::crossing::change::Change;
use crate::crossing::run::Run;
use crate::crossing::site::Site;
use crate::crossing::tokens::Actor;
use crate::oracle::Promise;

#[derive(Debug)]
pub struct Event {
    actor: Actor,
    action: &'static str,
    target: &'static str,
}

impl Event {
    /// The event of a change that made `after` from `before`, if a visitor or a token's holder could tell them apart.
    pub fn of(actor: Actor, change: &Change, before: &Site, after: &Site) -> Option<Self> {
        if !after.has_visible_change_since(before) {
            return None;
        }
        let source = after.sources_changed_since(before).pop();
        let (action, target) = match *change {
            Change::Settings { .. } => ("settings", "settings"),
            Change::Put { path, .. } => ("put", path),
            Change::Delete { path } => ("delete", path),
            Change::Commit { name, ref options } if options.at.is_some() => ("schedule", name),
            Change::Commit { .. } => ("publish", source?),
            Change::Discard { name } => ("discard", name),
            Change::Rollback { .. } => ("rollback", source?),
            Change::PutBrief { .. } | Change::RestoreBrief { .. } => ("version-set", "brief"),
            Change::DeleteBrief => ("version-delete", "brief"),
            Change::Flag { .. } => ("flag-set", "door"),
            Change::TakeDown { pattern } => ("takedown", pattern),
            Change::EndTakedown { pattern } => ("takedown-end", pattern),
            Change::Issue(holder) => ("token-create", holder.name()),
            Change::Revoke(holder) => ("token-revoke", holder.name()),
            Change::Open { .. } | Change::Preview { .. } => return None,
        };
        Some(Self { actor, action, target })
    }

    /// The log reaches KV in the index, which a change to a flag or a versioned value need not write.
    fn writes_index(&self) -> bool {
        !["flag-set", "version-set"].contains(&self.action)
    }
}

impl Run {
    pub async fn compare_audit(&self) {
        let log = self.read("audit").await;
        let events = log["events"].as_array().unwrap().iter().rev();
        let found: Vec<_> = events.map(|event| ["actor", "action", "target"].map(|key| event[key].as_str())).collect();
        let mut rest = found.iter();
        let lacks = |event: &&Event| !rest.any(|it| *it == [event.actor.name(), event.action, event.target].map(Some));
        let missing = self.audit.iter().find(lacks);
        self.oracle.require(Promise::Kept, missing.is_none(), || format!("the log lacks {missing:?}: {found:?}"));
    }

    /// A lost Writer takes with it the events since it last wrote the index.
    pub fn lose_latest_events(&mut self) {
        let written = self.audit.iter().rposition(Event::writes_index).map_or(0, |last| last + 1);
        self.audit.truncate(written);
    }
}
