//! One request's access to the platform, and the account of it that becomes `Server-Timing`.

use crate::limits::KV_PATIENCE;
use crate::ports::{Fault, Millis, Platform, Stored, within};
use crate::wire::{self, Entry};
use std::{cell::Cell, rc::Rc};

/// Each read is reported with a chance of one in this many, and counts as that many. It must divide 256.
const READ_SAMPLE: u8 = 32;

/// What a request did, other than answer from memory.
#[derive(Clone, Copy)]
pub enum Step {
    Join,
    Shared,
    Writer,
    Origin,
    Refresh,
}

const STEPS: [(Step, &str); 5] = [
    (Step::Join, "join;desc=\"reads ran in parallel\""),
    (Step::Shared, "shared;desc=\"waited for another request's read\""),
    (Step::Writer, "writer"),
    (Step::Origin, "origin"),
    (Step::Refresh, "refresh;desc=\"in the background\""),
];

#[derive(Default)]
struct Trace {
    reads: Cell<u32>,
    steps: Cell<u8>,
}

#[derive(Clone)]
pub struct Context<P> {
    pub platform: P,
    /// When the request arrived.
    pub began: Millis,
    trace: Rc<Trace>,
}

impl<P: Platform> Context<P> {
    pub fn new(platform: P) -> Self {
        Self { began: platform.now(), platform, trace: Rc::default() }
    }

    /// For work that the response does not wait for, and should not be charged with.
    pub fn detached(&self) -> Self {
        Self::new(self.platform.clone())
    }

    pub fn note(&self, step: Step) {
        self.trace.steps.update(|steps| steps | 1 << step as u8);
    }

    /// Whether the request has touched nothing but memory.
    pub fn is_quiet(&self) -> bool {
        self.trace.reads.get() == 0 && self.trace.steps.get() == 0
    }

    pub async fn read(&self, key: &str, cache_ttl_s: u32) -> Result<Option<Stored<P>>, Fault> {
        self.trace.reads.update(|reads| reads + 1);
        let [draw, ..] = self.platform.random();
        if draw.is_multiple_of(READ_SAMPLE) {
            let platform = self.platform.clone();
            self.platform.background(async move {
                // A lost report only lowers an estimate.
                let _ = wire::ask_ledger::<()>(&platform, &Entry::Reads(READ_SAMPLE.into())).await;
            });
        }
        within(&self.platform, KV_PATIENCE, self.platform.kv_get(key, cache_ttl_s)).await
    }

    pub fn server_timing(&self) -> String {
        let (reads, steps) = (self.trace.reads.get(), self.trace.steps.get());
        let waited = reads > 0 || steps & !(1 << Step::Refresh as u8) != 0;
        let mut metrics = Vec::new();
        match reads {
            0 if waited => {}
            0 => metrics.push("memory".into()),
            1 => metrics.push("kv;desc=\"1 read\"".into()),
            _ => metrics.push(format!("kv;desc=\"{reads} reads\"")),
        }
        metrics
            .extend(STEPS.iter().filter(|(step, _)| steps & 1 << *step as u8 != 0).map(|(_, name)| name.to_string()));
        if waited {
            metrics.push(format!("total;dur={}", self.platform.now().saturating_sub(self.began)));
        }
        metrics.join(", ")
    }
}
