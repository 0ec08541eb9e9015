//! Serves a versioned value: `<name>-version` names the key `<name>-v<N>`, which never changes.
//!
//! The pointer and the index are separate keys, so a location can pair a secret version with routes from
//! before they turned private, or after they stopped. A value therefore records the private routes that it
//! was published under, and is served only under the same ones, or where the index has cleared it.

use super::{Site, join::Guess, live, not_arrived, previous};
use crate::error::Result;
use crate::format::{index::Index, keys};
use crate::isolate::{bodies::Content, context::Context};
use crate::ports::Platform;
use crate::web::representation::Found;

pub enum Versioned<P: Platform> {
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
    ) -> Result<Versioned<P>> {
        let pointer = match self.pointers.ready(cx, &keys::pointer(name)) {
            Some(pointer) => pointer,
            None => {
                let (pointer, joined) = Box::pin(self.join_pointer(cx, name)).await?;
                *guess = joined;
                pointer
            }
        };
        let Some(id) = &pointer.version else { return Ok(Versioned::Absent) };
        let by_hand = pointer.revision == 0;
        let expired = |content: &Content<P>| content.expires.is_some_and(|expires| cx.began / 1000 >= expires);
        let allowed = |id: &String, content: &Content<P>| {
            content.guard.is_none()
                || content.guard == index.settings.routes.guard(name)
                || index.versioned.get(name).is_some_and(|name| name.cleared.as_ref() == Some(id))
        };

        match self.body(cx, &keys::versioned(name, id), None, guess).await {
            Some(content) if expired(&content) => return Ok(Versioned::Absent),
            Some(content) if allowed(id, &content) => {
                if by_hand {
                    self.served.borrow_mut().put(name, id.clone(), 0);
                }
                return Ok(Versioned::Found(live(content, 200, (!by_hand).then_some(pointer.revision / 1000))));
            }
            Some(_) if !checked => return Ok(Versioned::Disputed),
            _ => {}
        }

        let served = self.served.borrow_mut().get(name).filter(|_| by_hand).cloned();
        for id in pointer.previous.iter().map(|version| &version.id).chain(&served) {
            let content = self.body(cx, &keys::versioned(name, id), None, guess).await;
            if let Some(content) = content.filter(|content| !expired(content) && allowed(id, content)) {
                return Ok(Versioned::Found(previous(content, 200)));
            }
        }
        Err(not_arrived())
    }
}
