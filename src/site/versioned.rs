//! Serves a versioned value: `<name>-version` names the key `<name>-v<N>`, which never changes.
//!
//! The pointer and the index are separate keys, so a location can pair a secret version with routes from
//! before they turned private, or after they stopped. A value therefore records the private routes that it
//! was published under, and is served only under the same ones, or where the index has cleared it.

use super::{Site, join::Guess, live, not_arrived, previous};
use crate::error::Result;
use crate::format::index::Index;
use crate::isolate::representation::Found;
use crate::isolate::{bodies::Content, context::Context};
use crate::ports::Platform;
use kv_patterns::versioned::Load;

pub enum Lookup<P: Platform> {
    Found(Found<P>),
    /// Never published, deleted or expired.
    Absent,
    /// The pointer and the index disagree about access, so one of them lags.
    Disputed,
}

impl<P: Platform> Site<P> {
    /// `checked` says that the Writer has been asked already, so a dispute must be settled without it.
    pub async fn versioned(
        &self,
        cx: &Context<P>,
        index: &Index,
        name: &str,
        checked: bool,
        guess: &mut Guess<P>,
    ) -> Result<Lookup<P>> {
        let (pointer, content) =
            self.versioned.read_live(cx, name, async |load| self.version(cx, load, guess).await).await?;
        let Some(version) = &pointer.version else { return Ok(Lookup::Absent) };
        let expired = |content: &Content<P>| content.expires.is_some_and(|expires| cx.began / 1000 >= expires);
        let allowed = |version: &str, content: &Content<P>| {
            content.guard.is_none()
                || content.guard == index.settings.routes.guard(name)
                || index.versioned.get(name).is_some_and(|name| name.cleared.as_deref() == Some(version))
        };
        match content {
            Some(content) if expired(&content) => return Ok(Lookup::Absent),
            Some(content) if allowed(version, &content) => {
                return Ok(Lookup::Found(live(
                    content,
                    200,
                    (pointer.revision > 0).then_some(pointer.revision / 1000),
                )));
            }
            Some(_) if !checked => return Ok(Lookup::Disputed),
            _ => {}
        }
        let usable = async |load: Load<'_>| {
            self.version(cx, load, guess).await.filter(|content| !expired(content) && allowed(load.version, content))
        };
        let fallback = Box::pin(self.versioned.read_fallback(cx, name, &pointer, usable)).await;
        Ok(Lookup::Found(previous(fallback.ok_or_else(not_arrived)?, 200)))
    }
}
