//! The bytes that answer a request, and what describes them.

use crate::isolate::bodies::Described;
use crate::isolate::representation::{Found, Representation};
use newsstand_http::cache_status::Provenance;
use newsstand_http::conditional::Verdict;
use newsstand_http::headers::Headers;
use newsstand_http::media;
use newsstand_model::format::envelope;
use newsstand_model::format::file::{File, Location};
use newsstand_model::ports::{Body, Platform};
use newsstand_model::units::Version;
use std::{borrow::Cow, rc::Rc};

pub struct Content<'a, P: Platform> {
    pub description: Description<'a>,
    pub body: Body<P>,
    pub provenance: Provenance,
}

pub enum Description<'a> {
    /// A file's headers are built only on demand, because a warm request has its response's head already.
    File(SentFile<'a>),
    Built(Rc<Representation>),
}

/// One version of a file, in the encoding in which it is sent.
#[derive(Clone)]
pub struct SentFile<'a> {
    pub path: &'a str,
    pub file: File,
    /// Its length as gzip, if it is sent so.
    pub gzip_length: Option<u32>,
    /// Given if the request's conditions and range have been answered, so that the body is just what is to be sent.
    pub verdict: Option<Verdict>,
    pub(super) stored: Rc<Described>,
}

impl<P: Platform> From<Found<P>> for Content<'_, P> {
    fn from(Found { representation, body, provenance }: Found<P>) -> Self {
        Self { description: Description::Built(representation), body, provenance }
    }
}

impl Description<'_> {
    pub fn representation(&self) -> Rc<Representation> {
        match self {
            Self::File(file) => file.representation(),
            Self::Built(built) => built.clone(),
        }
    }

    pub fn headers(&self) -> Headers {
        match self {
            Self::File(file) => file.headers(),
            Self::Built(built) => built.headers.clone(),
        }
    }

    pub fn etag(&self) -> Option<Cow<'_, str>> {
        match self {
            Self::File(file) => Some(file.etag().into()),
            Self::Built(built) => built.headers.get("etag").map(Cow::from),
        }
    }

    /// Appends text that differs between any two descriptions whose headers differ in more than a file's `ETag`. It ends
    /// with any path, since that may hold any character.
    pub fn write_key(&self, key: &mut String) {
        match self {
            Self::Built(built) => key.push_str(&Rc::as_ptr(built).addr().to_string()),
            Self::File(sent @ SentFile { file, path, .. }) => {
                let coding = match (sent.is_stored_as_gzip(), sent.gzip_length) {
                    (false, _) => "plain ",
                    (true, None) => "inflated ",
                    (true, Some(_)) => "gzip ",
                };
                let kind = if file.headers.is_some() { path } else { media::content_type(path) };
                key.extend([coding, &file.version.0.to_string(), " ", kind]);
            }
        }
    }

    /// The verdict that the body was read for, if it was read for one.
    pub fn verdict(&self) -> Option<Verdict> {
        match self {
            Self::File(file) => file.verdict,
            Self::Built(_) => None,
        }
    }

    pub fn size(&self) -> Option<u64> {
        match self {
            Self::File(file) => Some(file.size()),
            Self::Built(built) => built.size,
        }
    }
}

impl<P: Platform> Content<'_, P> {
    /// The status to send, unless a condition or a flag replaces it.
    pub fn status(&self) -> u16 {
        match (self.provenance, &self.description) {
            (Provenance::Published { status, .. } | Provenance::Previous { status }, _) => status,
            (_, Description::Built(built)) => built.status,
            (_, Description::File(_)) => 200,
        }
    }

    /// The last modification, in Unix seconds.
    pub fn modified(&self) -> Option<u64> {
        match (self.provenance, &self.description) {
            (Provenance::Published { since, .. }, _) => since,
            (Provenance::Previous { .. }, _) | (_, Description::File(_)) => None,
            (_, Description::Built(built)) => built.modified,
        }
    }
}

impl SentFile<'_> {
    /// Its own headers: those in its body's metadata, or else the content type that its path implies.
    pub fn headers(&self) -> Headers {
        let file = &self.file;
        let mut headers =
            if file.headers.is_some() { self.stored.envelope.headers.clone() } else { Headers::default() };
        // Room for all that a response usually has.
        headers.0.reserve(12);
        headers.set_default("content-type", media::content_type(self.path));
        if self.is_stored_as_gzip() {
            headers.set("vary", "Accept-Encoding");
        }
        if self.gzip_length.is_some() {
            headers.set("content-encoding", "gzip");
        }
        with_version(headers, file.version, self.etag()).with("accept-ranges", "bytes")
    }

    pub fn representation(&self) -> Rc<Representation> {
        Representation::new(200, self.headers(), Some(self.size()))
    }

    fn is_stored_as_gzip(&self) -> bool {
        matches!(self.file.location, Location::Packed { gzip: true, .. })
    }

    pub fn etag(&self) -> String {
        let etag = envelope::etag(self.file.version, Some(self.file.sha256));
        if self.gzip_length.is_some() { ["W/", &etag].concat() } else { etag }
    }

    fn size(&self) -> u64 {
        self.gzip_length.map_or(self.file.size, u64::from)
    }
}

/// Adds the headers that say which version this is.
pub(super) fn with_version(headers: Headers, version: Version, etag: String) -> Headers {
    headers.with("etag", etag).with("newsstand-version", version.to_string())
}
