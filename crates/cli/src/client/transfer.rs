//! Moves many files at once. The Worker holds each in memory, so the bytes in flight are bounded as well as the requests.

use super::api::CONNECTIONS;
use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use std::{collections::BTreeMap, sync::mpsc, thread};

/// A quarter of an isolate's 128 MB, and room for the largest file.
const BYTES_IN_FLIGHT: u64 = 32 << 20;

/// A bar that counts `units`, such as "files". It is shown only on a terminal.
pub fn progress(label: &'static str, total: usize, units: &str) -> Result<ProgressBar> {
    let template = format!("{{prefix}} {{wide_bar}} {{human_pos}}/{{human_len}} {units}, {{eta}} left {{msg}}");
    let bar = ProgressBar::new(total as u64).with_style(ProgressStyle::with_template(&template)?);
    Ok(bar.with_prefix(label).with_finish(ProgressFinish::AndClear))
}

/// Runs `work` on every item, and gives the results in the items' order. After a failure no more work is begun.
pub fn each<T: Sync, R: Send>(
    label: &'static str,
    units: &str,
    items: &[T],
    size: impl Fn(&T) -> u64,
    work: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let mut results = Vec::with_capacity(items.len());
    let keep = |result| {
        results.push(result);
        Ok(())
    };
    stream(&progress(label, items.len(), units)?, items.iter().map(Ok), |item| size(item), work, keep)?;
    Ok(results)
}

/// As [`each`], for more items than memory should hold: `keep` is handed each result in turn.
pub fn stream<T: Send, R: Send>(
    bar: &ProgressBar,
    mut items: impl Iterator<Item = Result<T>>,
    size: impl Fn(&T) -> u64,
    work: impl Fn(T) -> Result<R> + Sync,
    mut keep: impl FnMut(R) -> Result<()>,
) -> Result<()> {
    thread::scope(|scope| {
        let (done, finished) = mpsc::channel();
        let mut next = items.next().transpose()?;
        // The results that wait for an earlier one.
        let mut early = BTreeMap::new();
        let mut begun = 0;
        let mut kept = 0;
        let mut bytes = 0;
        while next.is_some() || kept < begun {
            let running = begun - kept - early.len();
            let has_room = |item: &T| running == 0 || (running < CONNECTIONS && bytes + size(item) <= BYTES_IN_FLIGHT);
            if let Some(item) = next.take_if(|item| has_room(item)) {
                let place = begun;
                let size = size(&item);
                begun += 1;
                bytes += size;
                let done = done.clone();
                let work = &work;
                // The send fails only if another item has failed, and that failure is the one reported.
                scope.spawn(move || done.send((place, size, work(item))).ok());
                next = items.next().transpose()?;
            } else {
                let (place, size, result) = finished.recv()?;
                bytes -= size;
                early.insert(place, result?);
                bar.inc(1);
                while let Some(result) = early.remove(&kept) {
                    keep(result)?;
                    kept += 1;
                }
            }
        }
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
    use std::time::Duration;

    #[test]
    fn results_keep_their_order_and_the_bytes_in_flight_stay_bounded() {
        let mut random = fastrand::Rng::with_seed(4);
        let sizes: Vec<u64> = (0..100).map(|_| random.u64(0..=25 << 20) >> random.u8(0..6)).collect();
        let flying = AtomicU64::new(0);
        let most = AtomicU64::new(0);
        let work = |&size: &u64| {
            most.fetch_max(flying.fetch_add(size, SeqCst) + size, SeqCst);
            thread::sleep(Duration::from_micros(size % 2000));
            flying.fetch_sub(size, SeqCst);
            Ok(size)
        };
        assert_eq!(each("", "", &sizes, |&size| size, work).unwrap(), sizes);
        assert!(most.into_inner() <= BYTES_IN_FLIGHT);
    }

    #[test]
    fn a_failure_stops_the_rest() {
        let begun = AtomicU64::new(0);
        let work = |(): &()| -> Result<()> {
            begun.fetch_add(1, SeqCst);
            anyhow::bail!("refused")
        };
        assert_eq!(each("", "", &[(); 1000], |()| 1, work).unwrap_err().to_string(), "refused");
        assert!(begun.into_inner() <= CONNECTIONS as u64);
    }
}
