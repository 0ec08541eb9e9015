//! What a request leads to, decided from the index and its segments alone. `resolve.rs` has the order of routing.

use super::resolve::{Answer, Resolution, Router};
use super::tables::{Certainty, Files, Listed};
use super::{Reads, Site, Visit, not_arrived};
use crate::isolate::context::Context;
use newsstand_http::header_rules::HeaderRules;
use newsstand_model::error::Result;
use newsstand_model::format::index::Index;
use newsstand_model::format::routes::RouteOptions;
use newsstand_model::ports::{Incoming, Platform};
use std::{
    borrow::Cow,
    cell::{Cell, RefCell},
};

pub struct RoutePlan<'a> {
    /// The request's path, after any rewrite.
    pub path: Cow<'a, str>,
    pub options: RouteOptions<'a>,
    pub destination: Destination<'a>,
    /// The `_headers` of a source under a prefix, if the answer is that source's.
    pub source_headers: Option<&'a HeaderRules>,
    /// The status to send if nothing is found.
    pub missing_status: u16,
    /// Whether a newer file might have answered instead, because a live segment could not be read.
    pub is_provisional: bool,
    /// Whether a reader with another language or country might get another answer.
    pub depends_on_reader: bool,
}

pub enum Destination<'a> {
    Redirect {
        status: u16,
        location: String,
    },
    Versioned(&'a str),
    File(ResolvedFile),
    Origin(&'a str),
    /// A 404 page or a single-page app, if the site has one.
    NotFound(Option<ResolvedFile>),
}

/// A file, and the status to send it with.
pub struct ResolvedFile {
    pub path: String,
    pub listed: Listed,
    pub status: u16,
}

impl<P: Platform> Site<P> {
    /// Routes a request, reading any segments that it needs.
    pub async fn plan<'a>(
        &self,
        cx: &Context<P>,
        index: &'a Index,
        visit: &Visit<'a, P::Request>,
        reads: &mut Reads<P>,
    ) -> Result<RoutePlan<'a>> {
        self.with_files(cx, index, &mut reads.segments, |files| plan(index, files, visit)).await.ok_or_else(not_arrived)
    }
}

/// `None` if the answer would rest on a file's absence, and a segment that could have the file cannot be read.
fn plan<'a>(index: &'a Index, files: &Files, visit: &Visit<'a, impl Incoming>) -> Option<RoutePlan<'a>> {
    // Routing ends at the first file that it finds, so the last one found is nearly always the one that is served.
    let last = RefCell::new(None);
    let exists = &|path: &str| files.find(path).map(|listed| last.replace(Some((path.to_owned(), listed)))).is_some();
    let source_of = &|path: &str| Some(index.layers.get(files.find(path)?.layer?)?.source.as_str());
    let router =
        Router { index, settings: &index.settings, visit, exists, source_of, depends_on_reader: Cell::new(false) };
    let Resolution { path, options, answer } = router.resolve();
    let source_headers = router.source_headers(&answer);
    let resolve = |path: String, status| {
        let listed =
            last.take().filter(|(found, _)| *found == path).map(|(_, listed)| listed).or_else(|| files.find(&path))?;
        Some(ResolvedFile { path, listed, status })
    };
    let missing_status = if let Answer::NotFound(status, None) = answer { status } else { 404 };
    // Each kind of answer has the worst certainty that it may rest on. A 404 needs every live segment that was asked.
    let (destination, tolerated) = match answer {
        Answer::File(path) => (Destination::File(resolve(path, 200)?), Certainty::Unknown),
        Answer::Versioned(name) => (Destination::Versioned(name), Certainty::Earlier),
        Answer::Origin(origin) => (Destination::Origin(origin), Certainty::Earlier),
        Answer::Redirect { status, location } => (Destination::Redirect { status, location }, Certainty::Earlier),
        Answer::NotFound(status, page) => {
            (Destination::NotFound(page.and_then(|page| resolve(page, status))), Certainty::Live)
        }
    };
    let is_provisional = files.certainty() > Certainty::Live && !matches!(destination, Destination::File(_));
    let depends_on_reader = router.depends_on_reader.get();
    let plan =
        RoutePlan { path, options, destination, source_headers, missing_status, is_provisional, depends_on_reader };
    (files.certainty() <= tolerated).then_some(plan)
}
