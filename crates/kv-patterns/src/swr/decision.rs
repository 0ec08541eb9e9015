//! The decision of stale-while-revalidate, over whatever storage and freshness rules its caller has.

use crate::{Event, Millis, Runtime, SingleFlight};

/// A refresh must end within the 30 s that `wait_until` allows.
const REFRESH_TIMEOUT: Millis = 28_000;

/// How a stored copy may be used, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Freshness {
    /// It is served as it is.
    Fresh,
    /// It may be served while it is refreshed in the background.
    WhileRevalidating,
    /// It may be served if the source answers with an error, or does not answer.
    OnError,
    /// It may be served only if the source does not answer.
    Disconnected,
    /// It may not be served.
    Expired,
}

impl Freshness {
    /// This freshness, or `best` if that is worse.
    pub fn at_best(self, best: Self) -> Self {
        if self < best { best } else { self }
    }
}

/// How long a copy may be used in each way. The last three all count from the end of `fresh`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Windows {
    /// For [`Freshness::Fresh`].
    pub fresh: Millis,
    /// For [`Freshness::WhileRevalidating`].
    pub while_revalidating: Millis,
    /// For [`Freshness::OnError`].
    pub on_error: Millis,
    /// For [`Freshness::Disconnected`].
    pub disconnected: Millis,
}

impl Windows {
    /// The freshness of a copy of this age.
    pub fn freshness(self, age: Millis) -> Freshness {
        match age.checked_sub(self.fresh) {
            None => Freshness::Fresh,
            Some(stale) if stale < self.while_revalidating => Freshness::WhileRevalidating,
            Some(stale) if stale < self.on_error => Freshness::OnError,
            Some(stale) if stale < self.disconnected => Freshness::Disconnected,
            Some(_) => Freshness::Expired,
        }
    }
}

/// A load that got no answer from the source.
#[derive(Debug)]
pub struct Failure<V, E> {
    /// The cause.
    pub error: E,
    /// The newest stored copy that the load came across, however stale.
    pub copy: Option<V>,
}

impl<V, E> From<E> for Failure<V, E> {
    fn from(error: E) -> Self {
        Self { error, copy: None }
    }
}

/// One request's view of one entry of a cache.
#[allow(async_fn_in_trait, reason = "a Worker has one thread, so no future needs to be Send")]
pub trait Entry<R> {
    /// A copy, or whatever else a load can end with.
    type Value;
    /// Why a load failed.
    type Error;

    /// The copy that is at hand without waiting.
    fn held(&self) -> Option<Self::Value>;
    /// How a value may be used at `now`.
    fn freshness(&self, value: &Self::Value, now: Millis) -> Freshness;
    /// Gets a value that may be served, from slower storage or from the source. [`Revalidator::fill`] lets requests that
    /// arrive together share the work.
    async fn load(&self) -> Result<Self::Value, Failure<Self::Value, Self::Error>>;
    /// The name under which a value's refreshes and fills are coalesced.
    fn key(&self, value: &Self::Value) -> String;
    /// The work that stores a fresh copy. It outlives the request.
    fn refresh(&self, runtime: R) -> impl Future<Output = ()> + 'static;

    /// Whether the source has just kept a request waiting in vain, so that others should not wait for it.
    fn is_source_hanging(&self) -> bool {
        false
    }
}

/// What [`Revalidator::serve`] chose.
#[derive(Debug, PartialEq)]
pub enum Served<V> {
    /// A value that needs no refresh.
    Fresh(V),
    /// A stale copy, whose refresh is under way.
    Stale(V),
    /// A stale copy that stands in for a source that fails.
    StandIn(V),
}

/// Stale-while-revalidate for a cache that has its own storage and freshness rules. Clones share it.
#[derive(Clone, Default)]
pub struct Revalidator(SingleFlight);

impl Revalidator {
    /// Chooses what a request is served. It waits for a load only if no copy at hand may be shown, and it starts one
    /// refresh for a copy that is stale.
    pub async fn serve<R: Runtime, E: Entry<R>>(&self, runtime: &R, entry: &E) -> Result<Served<E::Value>, E::Error> {
        let refresh = |value: &E::Value| self.refresh(runtime, &entry.key(value), |runtime| entry.refresh(runtime));
        if let Some(copy) = entry.held() {
            match entry.freshness(&copy, runtime.request_time()) {
                Freshness::Fresh => return Ok(Served::Fresh(copy)),
                Freshness::WhileRevalidating => {
                    refresh(&copy);
                    return Ok(Served::Stale(copy));
                }
                Freshness::OnError | Freshness::Disconnected if entry.is_source_hanging() => {
                    refresh(&copy);
                    return Ok(Served::StandIn(copy));
                }
                _ => {}
            }
        }
        // The box keeps a load's state out of the future of every request that needs none.
        match Box::pin(entry.load()).await {
            Ok(value) if entry.freshness(&value, runtime.now()) == Freshness::Fresh => Ok(Served::Fresh(value)),
            Ok(value) => {
                refresh(&value);
                Ok(Served::Stale(value))
            }
            Err(Failure { error, copy }) => match copy {
                Some(copy) if entry.freshness(&copy, runtime.now()) < Freshness::Expired => Ok(Served::StandIn(copy)),
                _ => Err(error),
            },
        }
    }

    /// For a stale hit: starts `refresh` in the background, unless the key is being refreshed or filled already.
    pub fn refresh<R: Runtime, F: Future<Output = ()> + 'static>(
        &self,
        runtime: &R,
        key: &str,
        refresh: impl FnOnce(R) -> F,
    ) {
        if self.0.start(runtime, key, REFRESH_TIMEOUT, || refresh(runtime.detached())) {
            runtime.observe(Event::RefreshStarted);
        }
    }

    /// For a miss: runs `fill` and gives its result, or waits for another request's fill or refresh and gives `None`.
    pub async fn fill<T: 'static>(
        &self,
        runtime: &impl Runtime,
        key: &str,
        fill: impl Future<Output = T> + 'static,
    ) -> Option<T> {
        self.0.share(runtime, key, REFRESH_TIMEOUT, fill).await
    }
}
