//! `status` and `usage`, which add what the Worker knows to what its Durable Objects do.

use super::{Api, reply};
use crate::app::response::Response;
use crate::error::Result;
use crate::ports::{Body, Platform};
use crate::usage::{self, Counts};
use crate::wire::{Call, LedgerClient};
use futures::future::join;
use serde_json::{Map, Value, json};

impl<P: Platform> Api<'_, P> {
    pub(super) async fn status(&self) -> Result<Response<P>> {
        let mut status: Map<String, Value> = self.ask(Call::Status, None).await?.document().await?;
        let (wasm, bodies, pages) =
            (self.cx.platform.wasm_bytes(), self.app.site.bodies.bytes(), self.app.cache.bytes());
        status.insert("build".into(), crate::BUILD.into());
        status.insert("memory".into(), json!({ "wasm": wasm, "bodies": bodies, "pages": pages }));
        Ok(reply(200, &status.into()))
    }

    pub(super) async fn usage(&self) -> Result<Response<P>> {
        let writer = async { self.ask(Call::Usage, None).await?.document::<Counts>().await };
        let (writer, ledger) = join(writer, LedgerClient(&self.cx.platform).usage()).await;
        Ok(Response::json(200, Body::text(&crate::json::write(&usage::report(&writer?, &ledger?, self.cx.began)))))
    }
}
