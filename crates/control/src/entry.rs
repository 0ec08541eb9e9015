//! The two ways into the Writer: a call from the Worker, and the alarm.

use crate::dispatch;
use crate::gc::sweep;
use crate::publish::{launches, upload};
use crate::recovery::{from_format_1, from_format_2};
use crate::store::tokens;
use crate::store::{Tx, counts, edge_purges, outbox, schedule, schema};
use crate::sync::{edge, flush};
use crate::writer::{Attachment, Writer};
use futures::future::join3;
use newsstand_model::error::{Problem, Result};
use newsstand_model::json;
use newsstand_model::limits::MINUTE;
use newsstand_model::ports::{Body, Platform};
use newsstand_model::wire::{self, ReplyHead, WriterCall};

impl<P: Platform> Writer<P> {
    /// Answers an encoded [`WriterCall`].
    pub async fn handle(&self, message: &str, attachment: Option<Attachment<P::Stream>>) -> (String, Body<P>) {
        let answering = async {
            let call = WriterCall::decode(message)?;
            let (bytes, _reservation) = upload::receive(self, attachment, dispatch::attachment_limit(&call)).await?;
            // A guess at the password is answered from memory.
            if !matches!(call, WriterCall::Guess(_)) {
                self.open()?;
            }
            let caller = wire::caller_of(message)?;
            dispatch::prepare(self, &call, caller.as_ref()).await?;
            let writer = self.acting_for(caller);
            tokens::check_caller(&writer.view())?;
            dispatch::dispatch(&writer, call, bytes).await
        };
        let reply = answering.await;
        self.count_request();
        match reply {
            Ok((head, attachment)) => (json::write(&Ok::<_, Problem>(head)), attachment),
            Err(problem) => (json::write(&Err::<ReplyHead, _>(problem)), Body::Empty),
        }
    }

    /// Does whatever is due. Each job records its own progress, so this may run late, twice, or not to its end.
    pub async fn alarm(&self) {
        self.armed.set(None);
        let jobs = async {
            self.open()?;
            let (flushed, purged, swept) =
                join3(flush::flush_due(self), edge::purge_edges(self), sweep::sweep(self)).await;
            flushed.and(purged).and(swept)?;
            self.armed.set(None);
            self.transact(wake_for_next_job)
        };
        if let Err(problem) = jobs.await {
            self.platform.log(&format!("the Writer's alarm failed: {}", problem.detail));
            self.arm(self.platform.now() + MINUTE);
        }
        self.count_request();
    }

    /// Brings the database up to date: its schema once, and scheduled releases before every call.
    fn open(&self) -> Result<()> {
        if !self.opened.get() {
            self.store.migrate(schema::WRITER)?;
            self.transact(|tx| from_format_1::upgrade(tx, &hex::encode(self.platform.random())))?;
            self.transact(from_format_2::upgrade)?;
            // The alarm that is set may be a later one than this instance would otherwise ask for.
            self.transact(wake_for_next_job)?;
            self.opened.set(true);
        }
        self.transact(launches::release_scheduled)
    }

    fn count_request(&self) {
        // A count that cannot be saved only lowers an estimate.
        drop(counts::count_request(&self.view()));
    }
}

fn wake_for_next_job(tx: &Tx) -> Result<()> {
    tx.wake_at(schedule::all(tx)?.first().map(|scheduled| scheduled.at.millis()));
    tx.wake_at(outbox::next_due(tx)?);
    tx.wake_at(edge_purges::next_due(tx)?);
    tx.wake_at(sweep::next_sweep(tx)?);
    Ok(())
}
