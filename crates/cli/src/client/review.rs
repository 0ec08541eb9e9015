//! The drafts that the Worker has, and what one would change.

use super::api::{Api, escape};
use super::draft::route;
use crate::problem::Problem;
use anyhow::Result;
use newsstand_model::api::drafts::{DraftList, DraftReview, ListedDraft};

pub fn list(api: &Api) -> Result<Vec<ListedDraft>> {
    api.require_format(2, "Previews and schedules")?;
    Ok(api.get("drafts")?.parse::<DraftList>()?.drafts)
}

/// The open draft with this id or name. Later requests use its id: a name can pass to another draft, and only a commit
/// by id is safe to repeat.
pub fn find(api: &Api, id_or_name: &str) -> Result<ListedDraft> {
    let is_meant = |draft: &ListedDraft| draft.draft == id_or_name || draft.name.as_deref() == Some(id_or_name);
    if let Some(found) = list(api)?.into_iter().find(is_meant) {
        return Ok(found);
    }
    // The Worker says how a draft ended.
    if api.format()? >= 3 {
        return Ok(api.get(&route(id_or_name))?.parse::<DraftReview>()?.draft);
    }
    let detail = format!("There is no open draft {id_or_name}. `newsstand drafts` lists those that are not live yet.");
    Err(Problem::new("not-found", detail).into())
}

/// Every page of a draft's changes. Its `release` is the first page's, so `if_release` covers them all.
pub fn fetch(api: &Api, id: &str) -> Result<DraftReview> {
    api.require_format(3, "The changes of a draft")?;
    let mut all: DraftReview = api.get(&route(id))?.parse()?;
    while let Some(cursor) = all.cursor.take() {
        let page: DraftReview = api.get(&format!("{}?cursor={}", route(id), escape(&cursor)))?.parse()?;
        all.changes.extend(page.changes);
        all.undoes.extend(page.undoes);
        all.conflicts.extend(page.conflicts);
        all.withheld.extend(page.withheld);
        all.cursor = page.cursor;
    }
    Ok(all)
}
