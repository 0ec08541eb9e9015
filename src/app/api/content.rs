//! The routes for files, versioned values and rollback: reads the request, and leaves the deciding to the Writer.

use super::{Api, auth::Scope};
use crate::app::response::Response;
use crate::error::{Code, Problem, Result};
use crate::format::{envelope::STORED_HEADERS, index::is_expiry};
use crate::isolate::bodies::Content;
use crate::limits::{DOCUMENT_BYTES, FILE_BYTES};
use crate::ports::{Blob, Incoming, Platform};
use crate::web::{cache_status::Tier, conditional::digits, headers::Headers};
use crate::wire::{Call, Condition, Upload};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RollBack {
    release: Option<u64>,
    versioned: Option<String>,
    version: Option<String>,
    config: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Repair {
    apply: bool,
}

impl<P: Platform> Api<'_, P> {
    pub(super) fn condition(&self) -> Condition {
        Condition { if_match: self.request.header("if-match"), if_none_match: self.request.header("if-none-match") }
    }

    fn upload(&self) -> Result<Upload> {
        let given = STORED_HEADERS.into_iter().filter_map(|name| Some((name.into(), self.request.header(name)?)));
        let mut headers = Headers(given.collect());
        // curl sends this type unless it is told otherwise.
        if headers.get("content-type") == Some("application/x-www-form-urlencoded") {
            headers.remove(&["content-type"]);
        }
        if self.request.header("content-encoding").is_some_and(|coding| coding != "identity") {
            return Err(Problem::invalid(
                "Send the bytes with no Content-Encoding. Cloudflare compresses them itself.",
            ));
        }
        let now = self.cx.began / 1000;
        let number = |text: String| digits(&text).unwrap_or(0);
        let expires = match (self.url.parameter("ttl"), self.url.parameter("expires")) {
            (None, None) => None,
            (Some(ttl), None) => Some(now.saturating_add(number(ttl))),
            (None, Some(expires)) => Some(number(expires)),
            (Some(_), Some(_)) => return Err(Problem::invalid("Give ttl or expires, not both.")),
        };
        if expires.is_some_and(|expires| !is_expiry(expires, self.cx.began)) {
            return Err(Problem::invalid(
                "ttl must be a positive number of seconds, and expires a future Unix second.",
            ));
        }
        Ok(Upload { headers, expires, condition: self.condition() })
    }

    pub(super) async fn put_file(&self, path: String) -> Result<Response<P>> {
        self.relay(Call::PutFile(path, self.upload()?), Some(self.body(FILE_BYTES).await?)).await
    }

    pub(super) async fn put_versioned(&self, name: &str) -> Result<Response<P>> {
        self.relay(Call::PutVersioned(name.into(), self.upload()?), Some(self.body(FILE_BYTES).await?)).await
    }

    pub(super) async fn list_files(&self) -> Result<Response<P>> {
        let [prefix, cursor] = ["prefix", "cursor"].map(|name| self.url.parameter(name).unwrap_or_default());
        self.relay(Call::ListFiles(format!("/{}", prefix.trim_start_matches('/')), cursor), None).await
    }

    pub(super) async fn download(&self, call: Call) -> Result<Response<P>> {
        let answered = self.ask(call, None).await?;
        let key = answered.answer.key.clone().unwrap_or_default();
        let stored = answered.stored().ok_or_else(|| Code::NotFound.because("KV does not have that version."))?;
        let Content { representation, body, .. } = Content::open(&key, stored, Tier::Writer).await?;
        let response = Response { status: 200, headers: representation.headers.clone(), body };
        // The stored `Cache-Control` is part of the answer, and must not let a cache in front keep it.
        Ok(response.with("cloudflare-cdn-cache-control", "no-store").with("cdn-cache-control", "no-store"))
    }

    pub(super) async fn roll_back(&self, role: Scope) -> Result<Response<P>> {
        let RollBack { release, versioned, version, config } = self.document(DOCUMENT_BYTES).await?;
        let call = match (release, versioned, version, config) {
            (Some(release), None, None, None) => Call::RollBack(release),
            (None, Some(name), Some(version), None) => Call::RollBackVersioned(name, version),
            (None, None, None, Some(revision)) => role.allows(Scope::Admin).map(|()| Call::RollBackConfig(revision))?,
            _ => return Err(Problem::invalid("Send one of {release}, {versioned, version} or {config}.")),
        };
        self.relay(call, None).await
    }

    pub(super) async fn repair(&self) -> Result<Response<P>> {
        let body = self.body(DOCUMENT_BYTES).await?.to_vec();
        let Repair { apply } = if body.is_empty() { Repair::default() } else { crate::json::document(&body)? };
        self.relay(Call::Repair(apply), None).await
    }
}
