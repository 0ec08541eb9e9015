//! Buffers, and streams whose bytes may be slow to arrive.

use crate::node::Node;
use crate::world::World;
use futures::stream::{LocalBoxStream, StreamExt, TryStreamExt};
use newsstand_model::error::Fault;
use newsstand_model::format::keys::Digest;
use newsstand_model::ports::{self, Body, ByteRange, Part};
use newsstand_model::units::Millis;
use std::{io::Read, rc::Rc};

#[derive(Clone)]
pub struct Bytes(pub Rc<[u8]>);

#[derive(Clone)]
pub struct Stream {
    bytes: Bytes,
    /// When the bytes arrive, if they are slow.
    arrival: Option<(Rc<World>, Millis)>,
}

impl Bytes {
    pub fn of(body: Body<Node>) -> Option<Self> {
        match body {
            Body::Empty => None,
            Body::Whole(bytes) | Body::Streamed(Stream { bytes, .. }) => Some(bytes),
        }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.0).into()
    }

    pub fn stream(self) -> Stream {
        Stream { bytes: self, arrival: None }
    }
}

impl Stream {
    pub fn delayed(self, world: &Rc<World>, delay: Millis) -> Self {
        Self { arrival: Some((world.clone(), world.now() + delay)), ..self }
    }

    /// Waits up to `patience` for the bytes, and says whether they have arrived.
    async fn arrives_within(&self, patience: Millis) -> bool {
        let Some((world, at)) = &self.arrival else { return true };
        world.sleep(at.saturating_sub(world.now()).min(patience)).await;
        world.now() >= *at
    }
}

impl ports::Blob for Bytes {
    fn copy_of(bytes: &[u8]) -> Self {
        Self(bytes.into())
    }

    fn size(&self) -> u64 {
        self.0.len() as u64
    }

    fn to_vec(&self) -> Vec<u8> {
        self.0.to_vec()
    }

    fn slice(&self, start: u64, length: u64) -> Self {
        Self(self.0[start as usize..][..length as usize].into())
    }

    fn concat(parts: &[Self]) -> Self {
        Self(parts.iter().flat_map(|part| part.0.iter().copied()).collect())
    }

    async fn gunzip(&self, size: u64) -> Result<Self, Fault> {
        let mut bytes = Vec::new();
        let read = flate2::read::GzDecoder::new(&*self.0).take(size + 1).read_to_end(&mut bytes);
        read.is_ok_and(|read| read as u64 == size).then(|| Self(bytes.into())).ok_or(Fault("bad gzip".into()))
    }

    async fn sha256(&self) -> Result<[u8; 32], Fault> {
        Ok(Digest::of(&self.0).0)
    }

    async fn sha256_of_all(parts: impl futures::Stream<Item = Result<Self, Fault>>) -> Result<[u8; 32], Fault> {
        Self::concat(&parts.try_collect::<Vec<_>>().await?).sha256().await
    }
}

/// A simulated stream has all its bytes from the start, so every part is read now. One that fails is cut short.
impl ports::Concatenation for Node {
    async fn concatenate(&self, _: u64, mut parts: LocalBoxStream<'static, Result<Part<Stream>, Fault>>) -> Stream {
        let mut joined = Vec::new();
        while let Some(Ok(Part { stream, range })) = parts.next().await {
            let ByteRange { start, length } = range.unwrap_or(ByteRange { start: 0, length: u64::MAX });
            joined.extend(stream.bytes.0.iter().skip(start as usize).take(length as usize));
        }
        Bytes(joined.into()).stream()
    }
}

impl ports::Stream for Stream {
    type Blob = Bytes;

    async fn gather(self, limit: u64, patience: Millis) -> Result<Result<Bytes, Self>, Fault> {
        let is_whole = self.arrives_within(patience).await && self.bytes.0.len() as u64 <= limit;
        Ok(if is_whole { Ok(self.bytes) } else { Err(self) })
    }

    async fn collect(self) -> Result<Bytes, Fault> {
        self.arrives_within(Millis::MAX).await;
        Ok(self.bytes)
    }

    fn exactly(self, _: u64) -> Self {
        self
    }

    async fn split(self, length: u64) -> Result<(Bytes, Self), Fault> {
        let bytes = self.collect().await?;
        let (front, rest) = bytes.0.split_at_checked(length as usize).ok_or(Fault("too short".into()))?;
        Ok((Bytes(front.into()), Bytes(rest.into()).stream()))
    }

    fn window(self, start: u64, length: u64) -> Self {
        Self { bytes: ports::Blob::slice(&self.bytes, start, length), ..self }
    }

    fn tee(self, _: u64) -> (Self, Self) {
        (self.clone(), self)
    }
}
