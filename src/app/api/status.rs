//! `status` and `usage`, which add what the Worker knows to what its Durable Objects do.

use super::{Api, reply};
use crate::app::response::Response;
use futures::future::join;
use newsstand_model::api::status::{Memory, Status};
use newsstand_model::error::Result;
use newsstand_model::ports::Platform;
use newsstand_model::usage;
use newsstand_model::wire::{LedgerClient, call};

impl<P: Platform> Api<'_, P> {
    pub(super) async fn status(&self) -> Result<Response<P>> {
        let status = self.ask(&call::Status {}).await?;
        let (wasm, bodies, pages) =
            (self.cx.platform.wasm_bytes(), self.app.site.bodies.bytes(), self.app.cache.bytes());
        let memory = Memory { wasm, bodies, pages, ..status.memory };
        Ok(reply(200, &Status { build: crate::BUILD.into(), memory, ..status }))
    }

    pub(super) async fn usage(&self) -> Result<Response<P>> {
        let (writer, ledger) = join(self.ask(&call::Usage {}), LedgerClient(&self.cx.platform).usage()).await;
        Ok(reply(200, &usage::report(&writer?, &ledger?, self.cx.began)))
    }
}
