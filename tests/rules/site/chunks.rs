//! Files that are uploaded in chunks. The API takes chunks of any size, so a few letters stand for a large file.

use super::{Known, Site, Value, json, merged};
use newsstand_model::format::keys::{Digest, ObjectKind};

/// The size of a chunk in these tests.
pub const CHUNK: usize = 4;

/// What a draft says of a file that it will upload in chunks.
pub fn chunked_entry(text: &str) -> Value {
    let hashes: Vec<_> = text.as_bytes().chunks(CHUNK).map(Digest::of).collect();
    json!({ "sha256": Digest::of(text), "size": text.len(), "chunks": { "size": CHUNK, "sha256": hashes } })
}

impl Site {
    /// Opens a draft of one chunked file with these further members of `POST drafts`, and gives its plan.
    #[track_caller]
    pub fn open_chunked(&self, path: &str, text: &str, options: Value) -> Value {
        self.must("POST", "drafts", merged(json!({ "files": { path: chunked_entry(text) } }), options))
    }

    /// Uploads the chunks that a plan lacks, assembles the file if it is missing, and gives the draft's id.
    #[track_caller]
    pub fn fill_chunked(&self, plan: &Value, path: &str, text: &str) -> String {
        let draft = plan["draft"].text();
        if let Some(numbers) = plan["missing_chunks"][path].as_array() {
            for number in numbers {
                let bytes = text.as_bytes().chunks(CHUNK).nth(number.number() as usize).unwrap();
                self.must("PUT", &format!("drafts/{draft}/chunks/{number}{path}"), bytes);
            }
            self.must("POST", &format!("drafts/{draft}/assemble{path}"), "");
        }
        draft.into()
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
