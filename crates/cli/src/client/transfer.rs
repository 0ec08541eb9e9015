//! Moves many files at once. The Worker holds each in memory, so the bytes in flight are bounded as well as the requests.

use super::api::CONNECTIONS;
use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use std::{sync::mpsc, thread};

/// A quarter of an isolate's 128 MB, and room for the largest file.
const BYTES_IN_FLIGHT: u64 = 32 << 20;

/// A bar that counts `units`, such as "files". It is shown only on a terminal.
pub fn progress(label: &'static str, total: usize, units: &str) -> Result<ProgressBar> {
    let template = format!("{{prefix}} {{wide_bar}} {{human_pos}}/{{human_len}} {units}, {{eta}} left");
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
    let bar = progress(label, items.len(), units)?;
    let mut results = Vec::with_capacity(items.len());
    thread::scope(|scope| -> Result<()> {
        let (done, finished) = mpsc::channel();
        let mut waiting = items.iter().enumerate().peekable();
        let mut running = 0;
        let mut bytes = 0;
        while results.len() < items.len() {
            let has_room = |item| running == 0 || (running < CONNECTIONS && bytes + size(item) <= BYTES_IN_FLIGHT);
            if let Some((place, item)) = waiting.next_if(|&(_, item)| has_room(item)) {
                running += 1;
                bytes += size(item);
                let done = done.clone();
                let work = &work;
                // The send fails only if another item has failed, and that failure is the one reported.
                scope.spawn(move || done.send((place, item, work(item))).ok());
            } else {
                let (place, item, result) = finished.recv()?;
                running -= 1;
                bytes -= size(item);
                results.push((place, result?));
                bar.inc(1);
            }
        }
        Ok(())
    })?;
    results.sort_by_key(|&(place, _)| place);
    Ok(results.into_iter().map(|(_, result)| result).collect())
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
