//! What a token's `source` and `prefix` let it change, list and read. The Worker has checked its permissions already.

use crate::store::Tx;
use crate::store::drafts::{self, Draft};
use newsstand_model::error::{Code, Result};
use newsstand_model::format::token::Permission;

pub fn has_source(tx: &Tx, source: &str) -> bool {
    tx.grant().is_none_or(|grant| grant.has_source(source))
}

pub fn has_path(tx: &Tx, path: &str) -> bool {
    tx.grant().is_none_or(|grant| grant.has_path(path))
}

pub fn check_source(tx: &Tx, source: &str) -> Result<()> {
    tx.grant().map_or(Ok(()), |grant| grant.check_source(source))
}

pub fn check_path(tx: &Tx, path: &str) -> Result<()> {
    tx.grant().map_or(Ok(()), |grant| grant.check_path(path))
}

/// A token that may only preview has the drafts that it opened. Any other has those within its source and prefix.
pub fn has_draft(tx: &Tx, draft: &Draft) -> bool {
    tx.grant().is_none_or(|grant| {
        let is_within = grant.prefix.is_none() || draft.prefix.as_deref().is_some_and(|prefix| grant.has_path(prefix));
        let may_handle = grant.may(Permission::Publish) || draft.opener.as_ref() == Some(&grant.name);
        may_handle && is_within && grant.has_source(&draft.source)
    })
}

pub fn check_draft(tx: &Tx, id: &str, draft: &Draft) -> Result<()> {
    if has_draft(tx, draft) {
        return Ok(());
    }
    Err(Code::Forbidden
        .because(format!("The draft {} is not this token's. Use another name, or another token.", draft.label(id))))
}

/// The open draft with this id or name, if the token may handle it.
pub fn draft(tx: &Tx, id_or_name: &str) -> Result<(String, Draft)> {
    let (id, draft) = drafts::get(tx, id_or_name)?;
    check_draft(tx, &id, &draft)?;
    Ok((id, draft))
}
