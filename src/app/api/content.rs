//! The routes for files, versioned values, drafts, rollback and repair. Each reads its request, and the Writer decides.

use super::{Api, auth::Scope};
use crate::app::response::Response;
use crate::isolate::representation::Representation;
use crate::site::file::Accepts;
use crate::site::tables::Listed;
use crate::site::{Reads, not_arrived};
use newsstand_http::conditional::digits;
use newsstand_http::headers::{EDGE_CACHE_CONTROL, Headers};
use newsstand_model::api::Note;
use newsstand_model::api::drafts::Commit;
use newsstand_model::api::releases::Rollback;
use newsstand_model::api::repair::Repair;
use newsstand_model::error::{Code, Problem, Result};
use newsstand_model::format::file::File;
use newsstand_model::format::index::is_expiry;
use newsstand_model::format::stored_headers::STORED_HEADERS;
use newsstand_model::limits::{DOCUMENT_BYTES, FILE_BYTES};
use newsstand_model::ports::{Blob, Body, Incoming, Platform};
use newsstand_model::units::{ReleaseId, Seconds, Version};
use newsstand_model::wire::{ChangeOptions, Upload, call};
use serde::de::DeserializeOwned;

impl<P: Platform> Api<'_, P> {
    pub(super) fn change_options(&self) -> Result<ChangeOptions> {
        let note = Note::new(self.url.parameter("message"), self.url.parameter("author")).map_err(Problem::invalid)?;
        Ok(ChangeOptions {
            if_match: self.request.header("if-match"),
            if_none_match: self.request.header("if-none-match"),
            note,
            source: self.url.parameter("source"),
        })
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
        let number = |text: String| digits(&text).unwrap_or(0);
        let expires = match (self.url.parameter("ttl"), self.url.parameter("expires")) {
            (None, None) => None,
            (Some(ttl), None) => Some(Seconds((self.cx.began / 1000).saturating_add(number(ttl)))),
            (None, Some(expires)) => Some(Seconds(number(expires))),
            (Some(_), Some(_)) => return Err(Problem::invalid("Give ttl or expires, not both.")),
        };
        if expires.is_some_and(|expires| !is_expiry(expires, self.cx.began)) {
            return Err(Problem::invalid(
                "ttl must be a positive number of seconds, and expires a future Unix second.",
            ));
        }
        Ok(Upload { headers, expires, options: self.change_options()? })
    }

    /// A query parameter that must be a release's number, if it is given.
    pub(super) fn release_parameter(&self, name: &str) -> Result<Option<ReleaseId>> {
        let parse = |text: String| {
            digits(&text).map(ReleaseId).ok_or_else(|| Problem::invalid(format!("{name} must be a release's number.")))
        };
        self.url.parameter(name).map(parse).transpose()
    }

    pub(super) fn cursor(&self) -> String {
        self.url.parameter("cursor").unwrap_or_default()
    }

    pub(super) async fn put_file(&self, path: String) -> Result<Response<P>> {
        let upload = self.upload()?;
        let body = self.streamed_body(FILE_BYTES).map_err(|Problem { code, detail, .. }| {
            code.because(format!("{detail} A draft takes a larger file in chunks, which `newsstand put` uses."))
        })?;
        self.relay(&call::PutFile { path, upload }, body).await
    }

    pub(super) async fn put_versioned(&self, name: &str) -> Result<Response<P>> {
        self.relay(&call::PutVersioned { name: name.into(), upload: self.upload()? }, self.streamed_body(FILE_BYTES)?)
            .await
    }

    pub(super) async fn list_files(&self) -> Result<Response<P>> {
        let prefix = format!("/{}", self.url.parameter("prefix").unwrap_or_default().trim_start_matches('/'));
        self.relay(&call::ListFiles { prefix, after: self.cursor() }, Body::Empty).await
    }

    pub(super) async fn get_file(&self, path: String) -> Result<Response<P>> {
        let release = self.release_parameter("release")?;
        let file = match (self.url.parameter("draft"), release) {
            (Some(_), Some(_)) => return Err(Problem::invalid("Give draft or release, not both.")),
            (Some(draft), None) => self.ask(&call::FindDraftFile { draft, path: path.clone() }).await?,
            (None, None) if let Some(file) = self.listed_version(&path).await => file,
            (None, release) => self.ask(&call::FindFile { path: path.clone(), release }).await?,
        };
        let content = self.app.site.content(self.cx, &path, &file, Accepts::EXACT, &mut Reads::default()).await;
        let (sent, body, _) = content.ok_or_else(not_arrived)?;
        Ok(self.download(&sent.representation(), body))
    }

    /// The file, if the isolate's index has it with the hash and version that the request says were listed. An export
    /// then need not ask the Writer for each file, unless its token is confined.
    async fn listed_version(&self, path: &str) -> Option<File> {
        self.caller.as_ref().filter(|caller| !caller.grant.is_confined())?;
        let listed = self.url.parameter("listed")?;
        let index = self.index().await.ok()?;
        let mut read = Default::default();
        let Listed { file, .. } =
            self.app.site.with_files(self.cx, &index, &mut read, |files| files.find(path)).await?;
        (listed == format!("{}-{}", file.version, file.sha256)).then_some(file)
    }

    pub(super) async fn get_version(&self, name: &str, version: Version) -> Result<Response<P>> {
        let found = self.app.site.exact_version(self.cx, name, version).await;
        let (representation, body) = found.ok_or_else(|| Code::NotFound.because("KV does not have that version."))?;
        Ok(self.download(&representation, body))
    }

    fn download(&self, representation: &Representation, body: Body<P>) -> Response<P> {
        let mut headers = representation.headers.clone();
        headers.remove(&["vary"]);
        // A zone may rewrite HTML on its way out. A client that saves the stored headers is told what was added to them.
        if self.request.header("cache-control").is_some_and(|asked| asked == "no-transform") {
            headers.append("cache-control", "no-transform");
            headers.set("newsstand-appended", "no-transform");
        }
        // The stored `Cache-Control` is part of the answer, and must not let a cache in front keep it.
        Response { status: 200, headers, body }
            .with(EDGE_CACHE_CONTROL, "no-store")
            .with("cdn-cache-control", "no-store")
    }

    pub(super) async fn commit_draft(&self, draft: String) -> Result<Response<P>> {
        let request: Commit = self.optional_document().await?;
        if request.settings.is_some() {
            self.require(Scope::Admin)?;
        }
        self.relay(&call::Promote { draft }, Body::text(&newsstand_model::json::write(&request))).await
    }

    pub(super) async fn roll_back(&self) -> Result<Response<P>> {
        let request: Rollback = self.document(DOCUMENT_BYTES).await?;
        let note = Note::new(request.message.clone(), request.author.clone()).map_err(Problem::invalid)?;
        let is_plain = request.paths.is_none() && request.if_release.is_none() && request.keep_assets.is_none();
        match (request.release, request.versioned.clone(), request.version, request.config, request.settings) {
            (Some(release), None, None, None, None) => {
                self.relay(&call::Restore { release }, Body::text(&newsstand_model::json::write(&request))).await
            }
            (None, Some(name), Some(version), None, None) if is_plain && note == Note::default() => {
                self.require(Scope::Versioned)?;
                self.forward(&call::RestoreVersioned { name, version, force: request.force }).await
            }
            (None, None, None, Some(revision), None) if is_plain && !request.force => {
                self.require(Scope::Admin)?;
                self.forward(&call::RestoreConfig { revision, note }).await
            }
            (None, None, None, None, Some(revision)) if is_plain && !request.force => {
                self.require(Scope::Admin)?;
                self.forward(&call::RestoreSettings { revision, note }).await
            }
            _ => Err(Problem::invalid(
                "Send one of {release}, {versioned, version}, {config} or {settings}. Only a release takes paths, \
                 if_release and keep_assets, a versioned value takes no message or author, and a config or the \
                 settings take no force.",
            )),
        }
    }

    pub(super) async fn repair(&self) -> Result<Response<P>> {
        self.relay(&call::Reconcile { request: self.optional_document::<Repair>().await? }, Body::Empty).await
    }

    /// Parses a request's JSON. An empty body means the defaults.
    async fn optional_document<T: DeserializeOwned + Default>(&self) -> Result<T> {
        let body = self.body(DOCUMENT_BYTES).await?.to_vec();
        if body.is_empty() { Ok(T::default()) } else { newsstand_model::json::document(&body) }
    }
}
