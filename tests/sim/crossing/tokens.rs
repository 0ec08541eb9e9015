//! Who makes each change, and what each token may do.

use crate::crossing::audience::covers;
use crate::crossing::change::{Change, Forecast};
use crate::crossing::files::{BLOG, Path, differences};
use crate::crossing::site::Site;
use crate::oracle::Promise;
use newsstand_model::units::Millis;
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Actor {
    Admin,
    /// It may publish anything.
    Desk,
    /// It may publish the source `blog`, under its prefix.
    Blogger,
    Previewer,
    Flagger,
}

pub const NAMED_TOKENS: [Actor; 4] = [Actor::Desk, Actor::Blogger, Actor::Previewer, Actor::Flagger];

impl Actor {
    pub fn name(self) -> &'static str {
        match self {
            Self::Admin => "ADMIN_TOKEN",
            Self::Desk => "desk",
            Self::Blogger => "blogger",
            Self::Previewer => "previewer",
            Self::Flagger => "flagger",
        }
    }

    /// The request that makes its token.
    pub fn grant(self) -> Value {
        let name = self.name();
        match self {
            Self::Admin => json!({ "name": name, "can": ["admin"] }),
            Self::Desk => json!({ "name": name, "can": ["publish"] }),
            Self::Blogger => json!({ "name": name, "can": ["publish"], "source": "blog", "prefix": BLOG }),
            Self::Previewer => json!({ "name": name, "can": ["preview"] }),
            Self::Flagger => json!({ "name": name, "can": ["flags"] }),
        }
    }
}

pub fn is_in_blog(path: Path) -> bool {
    path.starts_with("/blog/")
}

impl Site {
    pub fn is_in_scope(&self, actor: Actor, change: &Change, now: Millis) -> bool {
        let needs_admin = match change {
            Change::Settings { .. } | Change::Issue(_) | Change::Revoke(_) => true,
            Change::Commit { options, .. } => options.settings.is_some(),
            _ => false,
        };
        let is_flag = matches!(change, Change::Flag { .. });
        let owns = |name| self.drafts.get(name).is_none_or(|draft| draft.owner == actor);
        match (actor, change) {
            (Actor::Admin, _) => true,
            _ if needs_admin => false,
            (Actor::Flagger, _) => is_flag,
            (Actor::Desk, _) => !is_flag,
            (Actor::Blogger, _) => self.is_the_blogs(change, now),
            (Actor::Previewer, Change::Open { name, .. } | Change::Preview { name }) => owns(name),
            (Actor::Previewer, Change::Discard { name }) => {
                owns(name) && self.schedule().iter().all(|(_, scheduled)| scheduled != name)
            }
            (Actor::Previewer, _) => false,
        }
    }

    fn is_the_blogs(&self, change: &Change, now: Millis) -> bool {
        let is_its_draft = |name| self.drafts.get(name).is_none_or(|draft| draft.content.source == "blog");
        match change {
            Change::Put { path, .. } => is_in_blog(path) && self.owner(path, now).is_none_or(|source| source == "blog"),
            Change::Delete { path } => {
                is_in_blog(path) && self.live_file(path).is_none_or(|(source, _)| source == "blog")
            }
            Change::Open { name, source, files, .. } => {
                *source == "blog" && is_its_draft(name) && files.keys().all(|path| is_in_blog(path))
            }
            Change::Preview { name } | Change::Commit { name, .. } | Change::Discard { name } => is_its_draft(name),
            Change::Rollback { release, .. } => self.releases.get(release).is_some_and(|(source, _)| *source == "blog"),
            Change::TakeDown { pattern } => {
                let others = self.live.iter().filter(|(source, _)| **source != "blog");
                is_in_blog(pattern) && !others.flat_map(|(_, table)| table.keys()).any(|path| covers(pattern, path))
            }
            Change::EndTakedown { pattern } => is_in_blog(pattern),
            _ => false,
        }
    }

    /// Another editor may have given the blog files outside its prefix. Its own token changes none of them.
    pub fn check_confinement(&self, before: &Self, forecast: &mut Forecast) {
        let table = before.table("blog");
        if !differences(&table, &self.table("blog")).into_iter().all(is_in_blog) {
            forecast.must_refuse(403, Promise::Private, "it changes a path outside the token's prefix".into());
        }
        let drafts = before.drafts.values().map(|draft| &draft.content).filter(|content| content.source == "blog");
        if !drafts.flat_map(|content| content.files.keys()).chain(table.keys()).all(|path| is_in_blog(path)) {
            forecast.may_refuse(403);
        }
    }

    /// `None` if the actor has never had a token.
    pub fn check_token(&self, actor: Actor, change: &Change, now: Millis, forecast: &mut Forecast) -> Option<()> {
        if !self.is_in_scope(actor, change, now) {
            forecast.must_refuse(403, Promise::Private, format!("that is outside the scope of {actor:?}"));
        }
        if actor != Actor::Admin && !self.tokens.contains(&actor) {
            self.revoked.get(&actor)?;
            forecast.must_refuse(401, Promise::Private, format!("the token of {actor:?} has been revoked"));
        }
        Some(())
    }
}
