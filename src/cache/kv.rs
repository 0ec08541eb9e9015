//! Writes to the KV tier, and the record of pages that needed none. Each write has the Ledger's permission and runs in
//! the background, so a visitor never waits for one or sees one fail.

use super::cached::CachedResponse;
use super::fill::{Demand, Fill};
use super::policy;
use newsstand_model::error::Fault;
use newsstand_model::format::page::CONFIRMATIONS;
use newsstand_model::json;
use newsstand_model::limits::{DAY, KV_LAG, KV_TIMEOUT, PAGE_LIFE};
use newsstand_model::ports::{Blob, Platform, within};
use newsstand_model::sealed;
use newsstand_model::units::Millis;
use newsstand_model::wire::{LedgerClient, Offer, Outcome, Refusal, Ruling};
use std::rc::Rc;

impl<P: Platform> Fill<P> {
    /// KV gets no errors, no large bodies, and nothing that would be useless before it had reached other locations.
    pub fn belongs_in_kv(&self, cached: &CachedResponse<P>) -> bool {
        cached.page.status < 400 && cached.body.is_some() && cached.policy.lifetimes(self.lifetime).usable() >= KV_LAG
    }

    /// Lifts the purges from a copy if another location has since fetched the page and found it unchanged.
    pub async fn apply_confirmation(&self, cached: &CachedResponse<P>) {
        if cached.purged(self.context()).at == 0 || !self.belongs_in_kv(cached) {
            return;
        }
        let Ok(confirmations) = self.cache.confirmations.get(&self.cx, &CONFIRMATIONS).await else { return };
        if let Some(as_of) = confirmations.pages.get(&cached.fingerprint(&self.page)) {
            cached.confirm(*as_of);
        }
    }

    /// Asks the Ledger for permission to write a response to KV, unless the answer is known, and then writes it.
    /// `replaced` is the copy before it.
    pub fn offer(&self, cached: Rc<CachedResponse<P>>, replaced: Option<&CachedResponse<P>>, demand: Demand) {
        let now = self.cx.platform.now();
        let refusals = &self.cache.refusals;
        if !self.belongs_in_kv(&cached) || now < refusals.all.get() {
            return;
        }
        if demand == Demand::Once && now < refusals.one_offs.get() {
            return cached.one_off.set(true);
        }
        let purges = [Some(&*cached), replaced].into_iter().flatten().map(|one| one.purged_since(self.context(), 0).at);
        let lifetimes = cached.policy.lifetimes(self.lifetime);
        // Where tags are purged, a change that came with no purge is incidental, such as a sidebar's latest comments.
        // It may well be on every page, and must not spend the writes that edits need.
        let tagged = policy::has_tags(&cached.page.headers);
        let is_purged_on_change = tagged && self.index.purges.iter().any(|mark| mark.scope.is_by_tag());
        let least_interval = if is_purged_on_change { lifetimes.usable().min(DAY) } else { 0 };
        let offer = Offer {
            page: self.page.clone(),
            path: self.path.chars().take(200).collect(),
            vary: cached.vary.join(","),
            variant: cached.page.variant.clone(),
            content: cached.content(),
            fingerprint: cached.fingerprint(&self.page),
            tagged,
            size: cached.body.as_ref().map_or(0, Blob::size),
            began: cached.page.began,
            as_of: cached.page.as_of,
            purged: purges.max().unwrap_or(0),
            rewrite_after: lifetimes.fresh.max(least_interval),
            usable: lifetimes.usable(),
            popular: demand == Demand::Repeated,
            budget: self.index.settings.cache_budget(),
        };
        let refused = self.cache.memory.state(&self.page).refused;
        if refused.is_some_and(|(until, content)| now < until && content.is_none_or(|same| same == subject(&offer))) {
            return;
        }
        let fill = self.clone();
        self.cx.platform.wait_until(async move {
            if let Err(Fault(cause)) = fill.write(&cached, offer).await {
                fill.cx.platform.log(&format!("a page was not stored: {cause}"));
            }
        });
    }

    async fn write(&self, cached: &CachedResponse<P>, offer: Offer) -> Result<(), Fault> {
        let platform = &self.cx.platform;
        let content = subject(&offer);
        let Some(body) = cached.body.clone() else { return Ok(()) };
        let key = match LedgerClient(platform).offer(offer).await? {
            Ruling::Granted(key) => key,
            Ruling::Refused(refusal, until) => {
                self.remember(cached, content, refusal, until);
                return Ok(());
            }
        };
        let (metadata, value) = sealed::seal(json::write(&cached.page), body);
        let expires = Some((cached.page.began + PAGE_LIFE) / 1000);
        let written = within(platform, KV_TIMEOUT, platform.kv_put(&key, value, &metadata, expires)).await;
        LedgerClient(platform).record_write(key, Outcome::of(&written)).await?;
        written
    }

    fn remember(&self, cached: &CachedResponse<P>, content: String, refusal: Refusal, until: Millis) {
        let memory = &self.cache.memory;
        let refusals = &self.cache.refusals;
        match refusal {
            Refusal::Stored => memory.update_state(&self.page, |state| state.refused = Some((until, Some(content)))),
            Refusal::Page => memory.update_state(&self.page, |state| state.refused = Some((until, None))),
            Refusal::Budget => refusals.all.set(until),
            Refusal::OneOffs => {
                refusals.one_offs.set(until);
                cached.one_off.set(true);
            }
        }
    }
}

/// What a refusal to write a page again applies to. Other content, or a new purge, is worth asking about.
fn subject(offer: &Offer) -> String {
    format!("{} {} {}", offer.content, offer.variant, offer.purged)
}
