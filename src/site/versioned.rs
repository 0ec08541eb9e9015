//! Serves a versioned value: `<name>-version` names the key `<name>-v<N>`, which never changes.
//!
//! The pointer and the index are separate keys, so a location can pair a secret version with routes from
//! before they turned private, or after they stopped. A value therefore records the private routes that it
//! was published under, and is served only under the same ones, or where the index has cleared it.

use super::content::with_version;
use super::{Reads, Site, not_arrived};
use crate::isolate::bodies::{Loaded, Wanted};
use crate::isolate::context::{Context, Step};
use crate::isolate::representation::{Found, Representation};
use kv_patterns::versioned::Load;
use newsstand_http::cache_status::Provenance;
use newsstand_http::media;
use newsstand_model::error::Result;
use newsstand_model::format::envelope::etag;
use newsstand_model::format::index::Index;
use newsstand_model::format::keys;
use newsstand_model::limits::SHORT_CACHE_TTL_S;
use newsstand_model::ports::{Body, Platform};
use newsstand_model::units::Version;
use std::rc::Rc;

pub enum Lookup<P: Platform> {
    Found(Found<P>),
    /// Never published, deleted or expired.
    Absent,
    /// The pointer and the index disagree about access, so one of them lags.
    Disputed,
}

/// What to do about a version that the index does not allow.
#[derive(Clone, Copy, PartialEq)]
pub enum OnDispute {
    /// Give [`Lookup::Disputed`], so that the caller can ask the Writer.
    Report,
    /// Serve an earlier version, because the Writer has been asked already.
    FallBack,
}

impl<P: Platform> Site<P> {
    /// The live version of a name, or an earlier one if that cannot be read.
    pub async fn versioned(
        &self,
        cx: &Context<P>,
        index: &Index,
        name: &str,
        on_dispute: OnDispute,
        reads: &mut Reads<P>,
    ) -> Result<Lookup<P>> {
        let (pointer, loaded) =
            self.versioned.read_live(cx, name, async |load| self.version(cx, load, reads).await).await?;
        let Some(version) = &pointer.version else { return Ok(Lookup::Absent) };
        let is_expired = |loaded: &Loaded<P>| loaded.described.envelope.expires.is_some_and(|at| at.has_come(cx.began));
        let is_allowed = |version: &str, loaded: &Loaded<P>| {
            let guard = &loaded.described.envelope.guard;
            guard.is_none()
                || *guard == index.settings.routes.guard(name)
                || index.versioned.get(name).is_some_and(|name| name.cleared.as_deref() == Some(version))
        };
        match loaded {
            Some(loaded) if is_expired(&loaded) => return Ok(Lookup::Absent),
            Some(loaded) if is_allowed(version, &loaded) => {
                let since = (pointer.revision > 0).then_some(pointer.revision / 1000);
                let provenance = Provenance::Published { status: 200, since, tier: loaded.tier };
                return Ok(Lookup::Found(Found {
                    representation: represent(version, &loaded),
                    body: loaded.body,
                    provenance,
                }));
            }
            Some(_) if on_dispute == OnDispute::Report => return Ok(Lookup::Disputed),
            _ => {}
        }
        let usable = async |load: Load<'_>| {
            let loaded = self
                .version(cx, load, reads)
                .await
                .filter(|loaded| !is_expired(loaded) && is_allowed(load.version, loaded))?;
            let representation = represent(load.version, &loaded);
            Some(Found { representation, body: loaded.body, provenance: Provenance::Previous { status: 200 } })
        };
        Box::pin(self.versioned.read_fallback(cx, name, &pointer, usable))
            .await
            .map(Lookup::Found)
            .ok_or_else(not_arrived)
    }

    /// One version with its stored headers, whether or not it is live.
    pub async fn exact_version(
        &self,
        cx: &Context<P>,
        name: &str,
        version: Version,
    ) -> Option<(Rc<Representation>, Body<P>)> {
        let wanted =
            Wanted { key: keys::body(name, version.0), size: None, sha256: None, cache_ttl_s: SHORT_CACHE_TTL_S };
        let loaded = self.bodies.find(cx, &wanted).await?;
        Some((represent(&version.to_string(), &loaded), loaded.body))
    }

    pub(super) async fn version(&self, cx: &Context<P>, load: Load<'_>, reads: &mut Reads<P>) -> Option<Loaded<P>> {
        if let Some(loaded) = reads.guess.take(load.key).or_else(|| self.bodies.held(load.key)) {
            return Some(loaded);
        }
        if load.is_ahead {
            cx.note(Step::Join);
        }
        let wanted = Wanted { key: load.key.into(), size: None, sha256: None, cache_ttl_s: load.cache_ttl_s };
        Box::pin(self.bodies.find(cx, &wanted)).await
    }
}

fn represent<P: Platform>(version: &str, Loaded { described, .. }: &Loaded<P>) -> Rc<Representation> {
    let make = || {
        let envelope = &described.envelope;
        let version = Version::parse(version).unwrap_or_default();
        let mut headers = envelope.headers.clone();
        headers.set_default("content-type", media::HTML);
        let mut headers = with_version(headers, version, etag(version, envelope.sha256));
        if envelope.size.is_some() {
            headers.set("accept-ranges", "bytes");
        }
        Representation::new(200, headers, envelope.size)
    };
    described.representation.get_or_init(make).clone()
}
