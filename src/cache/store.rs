//! The KV tier of the cache. Every write has the Ledger's leave and runs in the background, so a visitor
//! never waits for one or sees one fail.

use super::entry::Entry;
use super::fill::{Fill, PAGE_BYTES};
use super::policy;
use crate::format::{envelope, keys, page::Page};
use crate::json;
use crate::limits::{KV_LAG, KV_TIMEOUT, PAGE_LIFE, SHORT_CACHE_TTL_S};
use crate::ports::{Blob, Fault, Millis, Platform, whole, within};
use crate::wire::{self, Offer, Outcome, Refusal, Ruling};
use std::{cell::Cell, rc::Rc};

/// Until when the Ledger has said that it will refuse whole classes of pages.
#[derive(Default)]
pub struct Refusals {
    all: Cell<Millis>,
    one_offs: Cell<Millis>,
}

impl<P: Platform> Fill<P> {
    /// Errors stay in memory, and so does what would be useless before KV had spread it.
    pub fn belongs_in_kv(&self, entry: &Entry<P>) -> bool {
        entry.page.status < 400 && entry.terms.life(self.lifetime).usable() >= KV_LAG
    }

    /// KV's copy of the variant that this request selects. One that cannot be read is a miss.
    pub async fn load(&self) -> Option<Rc<Entry<P>>> {
        let first = self.read("").await?;
        let wanted = policy::variant(&first.vary, &self.selecting);
        let entry = if first.page.variant == wanted { first } else { self.read(&wanted).await? };
        (entry.page.variant == policy::variant(&entry.vary, &self.selecting)).then_some(entry)
    }

    async fn read(&self, variant: &str) -> Option<Rc<Entry<P>>> {
        let stored = self.cx.read(&keys::cache(&self.page, variant), SHORT_CACHE_TTL_S).await.ok()??;
        let (metadata, body) = envelope::open(stored).await.ok()?;
        let page: Page = json::read(metadata).ok()?;
        Some(Entry::new(page, whole(body, PAGE_BYTES).await.ok()?))
    }

    /// Asks the Ledger whether to write an entry, unless the answer is known. `replaced` is its predecessor.
    pub fn offer(&self, entry: Rc<Entry<P>>, replaced: Option<&Entry<P>>, popular: bool) {
        let (now, refusals) = (self.cx.platform.now(), &self.cache.refusals);
        if !self.belongs_in_kv(&entry) || now < refusals.all.get() {
            return;
        }
        if !popular && now < refusals.one_offs.get() {
            return entry.one_off.set(true);
        }
        let purged = [Some(&*entry), replaced].into_iter().flatten().map(|entry| entry.purged(self.standard(), 0).at);
        let (life, purged) = (entry.terms.life(self.lifetime), purged.max().unwrap_or(0));
        let offer = Offer {
            page: self.page.clone(),
            path: self.path.chars().take(200).collect(),
            vary: entry.vary.join(","),
            variant: entry.page.variant.clone(),
            content: entry.content(),
            size: entry.body.size(),
            began: entry.page.began,
            as_of: entry.page.as_of,
            purged,
            fresh: life.fresh,
            usable: life.usable(),
            popular,
            budget: self.index.settings.cache_budget(),
        };
        let refused = self.cache.memory.notes(&self.page).refused;
        if refused.is_some_and(|(until, content)| now < until && content.is_none_or(|same| same == subject(&offer))) {
            return;
        }
        let fill = self.clone();
        self.cx.platform.wait_until(async move {
            if let Err(Fault(cause)) = fill.write(&entry, offer).await {
                fill.cx.platform.log(&format!("a page was not stored: {cause}"));
            }
        });
    }

    async fn write(&self, entry: &Entry<P>, offer: Offer) -> Result<(), Fault> {
        let (platform, content) = (&self.cx.platform, subject(&offer));
        let key = match wire::ask_ledger(platform, &wire::Entry::Offer(offer)).await? {
            Ruling::Granted(key) => key,
            Ruling::Refused(refusal, until) => {
                self.remember(entry, content, refusal, until);
                return Ok(());
            }
        };
        let (metadata, value) = envelope::seal(json::write(&entry.page), entry.body.clone());
        let expires = Some((entry.page.began + PAGE_LIFE) / 1000);
        let written = within(platform, KV_TIMEOUT, platform.kv_put(&key, value, &metadata, expires)).await;
        wire::ask_ledger::<()>(platform, &wire::Entry::Wrote(key, Outcome::of(&written))).await?;
        written
    }

    fn remember(&self, entry: &Entry<P>, content: String, refusal: Refusal, until: Millis) {
        let (memory, refusals) = (&self.cache.memory, &self.cache.refusals);
        match refusal {
            Refusal::Stored => memory.note(&self.page, |notes| notes.refused = Some((until, Some(content)))),
            Refusal::Page => memory.note(&self.page, |notes| notes.refused = Some((until, None))),
            Refusal::Budget => refusals.all.set(until),
            Refusal::OneOffs => {
                refusals.one_offs.set(until);
                entry.one_off.set(true);
            }
        }
    }
}

/// What a refusal to write a page again is about. Other content, or a new purge, reopens the question.
fn subject(offer: &Offer) -> String {
    format!("{} {} {}", offer.content, offer.variant, offer.purged)
}
