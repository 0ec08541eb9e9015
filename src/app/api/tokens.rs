//! The routes that make named tokens and read the audit log. The Writer and KV never see a token, only its hash.

use super::{Api, reply};
use crate::app::response::Response;
use newsstand_http::conditional::digits;
use newsstand_model::api::tokens::{NewToken, TokenCreated};
use newsstand_model::error::{Code, Problem, Result};
use newsstand_model::format::token;
use newsstand_model::limits::DOCUMENT_BYTES;
use newsstand_model::ports::Platform;
use newsstand_model::wire::call;

impl<P: Platform> Api<'_, P> {
    pub(super) async fn create_token(&self) -> Result<Response<P>> {
        let request: NewToken = self.document(DOCUMENT_BYTES).await?;
        let name = request.name.clone();
        let text = token::mint(&self.cx.platform.random());
        let hash = token::hash(&text).ok_or_else(|| Code::Unavailable.because("No token could be made."))?;
        self.ask(&call::CreateToken { token: request, hash }).await?;
        Ok(reply(201, &TokenCreated { name, token: text }))
    }

    pub(super) async fn audit_log(&self) -> Result<Response<P>> {
        let parse =
            |text: String| digits(&text).ok_or_else(|| Problem::invalid("cursor must be one that a page gave."));
        let cursor = self.url.parameter("cursor").filter(|text| !text.is_empty()).map(parse).transpose()?;
        self.forward(&call::Audit { cursor }).await
    }
}
