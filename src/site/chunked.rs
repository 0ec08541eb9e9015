//! Serves a file that is stored in chunks. Its conditions and range are answered from its manifest, before any chunk is
//! read, so a response reads only the chunks that it sends.

use super::Site;
use super::content::SentFile;
use crate::isolate::context::Context;
use newsstand_http::cache_status::Tier;
use newsstand_http::conditional::Verdict;
use newsstand_model::format::manifest::Manifest;
use newsstand_model::ports::{Blob, Body, ByteRange, Platform};

/// What a response will send of a file.
#[derive(Clone, Copy)]
pub struct Selection {
    pub verdict: Verdict,
    /// Whether only the headers are wanted.
    pub is_head: bool,
}

impl Selection {
    pub const WHOLE: Self = Self { verdict: Verdict::Whole, is_head: false };

    fn range(self, size: u64) -> Option<ByteRange> {
        match self.verdict {
            _ if self.is_head => None,
            Verdict::Whole => Some(ByteRange { start: 0, length: size }),
            Verdict::Part { start, length } => Some(ByteRange { start, length }),
            Verdict::NotModified | Verdict::Failed | Verdict::Unsatisfiable => None,
        }
    }
}

impl<P: Platform> Site<P> {
    /// The selected bytes of a file whose manifest was read from `tier`.
    pub(super) async fn chunked<'a>(
        &self,
        cx: &Context<P>,
        sent: SentFile<'a>,
        manifest: Body<P>,
        tier: Tier,
        selection: Selection,
    ) -> Option<(SentFile<'a>, Body<P>, Tier)> {
        let sent = SentFile { verdict: Some(selection.verdict), ..sent };
        let Some(range) = selection.range(sent.file.size) else { return Some((sent, Body::Empty, tier)) };
        let Body::Whole(manifest) = manifest else { return None };
        let log = |fault: &_| cx.platform.log(&format!("could not read {}: {fault}", sent.file.key(sent.path)));
        let manifest = Manifest::parse(&manifest.to_vec(), &sent.file).inspect_err(|fault| log(&fault.0)).ok()?;
        let (stream, tier) = self.chunks.read(cx, &manifest, range).await?;
        Some((sent, Body::Streamed(stream), tier))
    }
}
