//! The routes that begin and end a takedown.

use super::Api;
use crate::app::response::Response;
use newsstand_model::api::Note;
use newsstand_model::api::takedowns::NewTakedown;
use newsstand_model::error::{Problem, Result};
use newsstand_model::limits::DOCUMENT_BYTES;
use newsstand_model::ports::Platform;
use newsstand_model::wire::call;

impl<P: Platform> Api<'_, P> {
    pub(super) async fn take_down(&self) -> Result<Response<P>> {
        let NewTakedown { path, message, author } = self.document(DOCUMENT_BYTES).await?;
        let parameter = |name| self.url.parameter(name);
        let note = Note::new(message.or_else(|| parameter("message")), author.or_else(|| parameter("author")));
        self.forward(&call::TakeDown { path, note: note.map_err(Problem::invalid)? }).await
    }

    pub(super) async fn end_takedown(&self) -> Result<Response<P>> {
        let path = self.url.parameter("path").ok_or_else(|| Problem::invalid("Name the takedown with ?path=."))?;
        self.forward(&call::EndTakedown { path, note: self.change_options()?.note }).await
    }
}
