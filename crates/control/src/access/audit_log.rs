//! Reading the audit log.

use crate::reply::Reply;
use crate::store::audit::{self, AuditPage, KEPT_PAGES, LIFE};
use crate::store::mutable_key::MutableKey;
use crate::sync::kv;
use crate::writer::Writer;
use newsstand_model::api::tokens::AuditLog;
use newsstand_model::error::Result;
use newsstand_model::json;
use newsstand_model::ports::Platform;

/// The events of two stored pages, since the newest may have only one. `cursor` is the number of the later.
pub async fn read<P: Platform>(writer: &Writer<P>, cursor: Option<u64>) -> Result<Reply<AuditLog>> {
    let newest = audit::newest(&writer.view())?.unwrap_or_default();
    let oldest = newest.number.saturating_sub(KEPT_PAGES - 1);
    let mut numbers = (oldest..=cursor.unwrap_or(u64::MAX).min(newest.number)).rev();
    let mut events = Vec::new();
    for number in numbers.by_ref().take(2) {
        let page = page(writer, newest.log, number).await?;
        let count = events.len() + page.events.len();
        let now = writer.platform.now();
        events.extend(page.events.into_iter().rev().filter(|event| now < event.date.millis() + LIFE));
        if events.len() < count || events.is_empty() {
            return Ok(Reply::ok(AuditLog { events, cursor: None }));
        }
    }
    Ok(Reply::ok(AuditLog { events, cursor: numbers.next().map(|number| number.to_string()) }))
}

/// A page from before an adoption is only in KV.
async fn page<P: Platform>(writer: &Writer<P>, log: u64, number: u64) -> Result<AuditPage> {
    match audit::get(&writer.view(), number)? {
        Some(page) => Ok(page),
        None if log == 0 => Ok(AuditPage::default()),
        None => {
            let stored = kv::read_record(writer, &MutableKey::Audit { log, number }.name()).await?;
            Ok(stored.map(|(_, value)| json::read(value)).transpose()?.unwrap_or_default())
        }
    }
}
