//! Who may see what a request resolved to. It is decided on every name that the content has, not on the
//! spelling that the visitor chose, and it fails closed.

use crate::session::Visitor;
use crate::site::Visit;
use crate::site::plan::{Destination, RoutePlan};
use newsstand_model::error::{Code, Result};
use newsstand_model::format::index::Index;
use newsstand_model::format::routes::{self, Demand};
use newsstand_model::format::takedown::{Names, Takedown, page_files};
use newsstand_model::ports::Incoming;
use percent_encoding::percent_decode_str;
use std::cell::LazyCell;

pub struct Access<'a> {
    demands: Vec<Demand<'a>>,
    pub strict: bool,
    /// Nobody may see it while this lasts.
    pub takedown: Option<&'a Takedown>,
}

/// Who a response is for.
#[derive(Clone, Copy)]
pub enum Audience {
    Everyone(Public),
    /// Everyone, but only at this moment.
    Strict,
    Private,
}

/// Proof that a response needs no session and is not strict. Only [`Access::audience`] can make one.
#[derive(Clone, Copy)]
pub struct Public(());

impl<'a> Access<'a> {
    pub fn to(index: &'a Index, visit: &Visit<impl Incoming>, plan: &RoutePlan) -> Result<Self> {
        let settings = &index.settings;
        let file = match plan.destination {
            Destination::File(ref file) | Destination::NotFound(Some(ref file)) => Some(file.path.as_str()),
            _ => None,
        };
        let aliases_of = |path: &str| match plan.destination {
            Destination::Origin(_) => routes::origin_aliases(path),
            _ => routes::file_aliases(path, settings.html_handling),
        };
        let served = file.or(matches!(plan.destination, Destination::Origin(_)).then_some(&plan.path));
        let aliases = LazyCell::new(|| {
            let aliases = served.map(aliases_of).unwrap_or_default();
            let forms: Vec<_> = aliases.iter().flat_map(|alias| visit.other_forms(alias)).collect();
            [aliases, forms].concat()
        });
        // The origin gets the path as it was spelt, and may not resolve `..%2f` as we do.
        let spelt = percent_decode_str(visit.url.path).decode_utf8_lossy();
        if matches!(plan.destination, Destination::Origin(_))
            && settings.routes.any_private()
            && routes::may_climb(&spelt)
        {
            return Err(Code::Unauthorized.because("The path hides a .. segment, so it may be private. Resolve it."));
        }
        let names = [visit.path, &spelt, &plan.path, file.unwrap_or(visit.path)];
        // Either Unicode form of a name reaches its content, so each is a name too.
        let forms: Vec<_> = names.iter().flat_map(|name| visit.other_forms(name)).collect();
        let with_forms =
            (!forms.is_empty()).then(|| names.into_iter().chain(forms.iter().map(String::as_str)).collect::<Vec<_>>());
        let names = with_forms.as_deref().unwrap_or(&names);
        let strict =
            plan.options.strict || names.iter().any(|name| *name != plan.path && settings.routes.options(name).strict);
        let demands = settings.routes.demands(names, || aliases.clone());
        let mut takedown = None;
        if !index.takedowns.is_empty() {
            // With no file to name it, a page is known by each name that its file could have.
            let mut others = aliases.clone();
            if !matches!(plan.destination, Destination::File(_) | Destination::Redirect { .. }) {
                others.extend(page_files(&plan.path));
            }
            let names = Names::new(names.iter().copied().chain(others.iter().map(String::as_str)));
            takedown = index.takedowns.iter().find(|takedown| takedown.covers(&names));
        }
        Ok(Self { demands, strict, takedown })
    }

    pub fn is_private(&self) -> bool {
        !self.demands.is_empty()
    }

    pub fn admits(&self, visitor: &Visitor) -> bool {
        self.demands.iter().all(|demand| visitor.meets(*demand))
    }

    pub fn audience(&self) -> Audience {
        if self.is_private() {
            Audience::Private
        } else if self.strict {
            Audience::Strict
        } else {
            Audience::Everyone(Public(()))
        }
    }
}
