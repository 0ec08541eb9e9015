//! Files that are uploaded in chunks.

use super::{Known, Site, Value, json, merged};
use crate::client::chunk_uploads;
use newsstand_model::format::keys::{Digest, ObjectKind};

pub use crate::client::{CHUNK, chunked_entry};

impl Site {
    /// Opens a draft of one chunked file with these further members of `POST drafts`, and gives its plan.
    #[track_caller]
    pub fn open_chunked(&self, path: &str, text: &str, options: Value) -> Value {
        self.must("POST", "drafts", merged(json!({ "files": { path: chunked_entry(text) } }), options))
    }

    /// Uploads the chunks that a plan lacks, assembles the file if it is missing, and gives the draft's id.
    #[track_caller]
    pub fn fill_chunked(&self, plan: &Value, path: &str, text: &str) -> String {
        for request in chunk_uploads(plan, path, text) {
            self.must_send(request);
        }
        plan["draft"].text().into()
    }

    #[track_caller]
    pub fn chunked_draft(&self, path: &str, text: &str, options: Value) -> String {
        self.fill_chunked(&self.open_chunked(path, text, options), path, text)
    }

    /// Makes one chunked file the whole site.
    #[track_caller]
    pub fn publish_chunked(&self, path: &str, text: &str) -> Value {
        self.must("POST", &format!("drafts/{}/commit", self.chunked_draft(path, text, json!({}))), "")
    }

    /// The key of the one chunk that has this text.
    #[track_caller]
    pub fn chunk_key(&self, text: &str) -> String {
        let [key] = self.kv_keys(&ObjectKind::Chunk.name(&Digest::of(text).0)).try_into().unwrap();
        key
    }

    /// The text of each chunk in KV, sorted.
    pub fn stored_chunks(&self) -> Vec<String> {
        let mut texts: Vec<_> = self.kv_keys("chunk:").iter().filter_map(|key| self.kv_text(key)).collect();
        texts.sort();
        texts
    }
}
