//! `usage`. The Worker works out every figure; an estimate is shown as one.

use crate::client::api::Api;
use crate::output::report::{Report, table};
use crate::output::time;
use anyhow::Result;
use indexmap::IndexMap;
use indicatif::{DecimalBytes, HumanCount};
use serde::Deserialize;

#[derive(Deserialize)]
struct Usage {
    plan: String,
    quota: Quota,
    today: Day,
    days: Vec<Day>,
    storage_bytes: u64,
    reads_per_write: Option<f64>,
    free_reads_per_write: f64,
    runs_out: IndexMap<String, Option<u64>>,
    paid_month_usd: f64,
    advice: Vec<String>,
    note: String,
}

#[derive(Deserialize)]
struct Quota {
    #[serde(flatten)]
    counts: Counts,
    storage_bytes: u64,
}

#[derive(Deserialize)]
struct Day {
    date: String,
    #[serde(flatten)]
    counts: Counts,
    writes_by_cause: IndexMap<String, u64>,
}

#[derive(Deserialize, Default, PartialEq)]
struct Counts {
    reads: u64,
    writes: u64,
    deletes: u64,
    lists: u64,
}

impl Counts {
    fn row(&self, label: &str, causes: String) -> [String; 6] {
        let counts = [self.reads, self.writes, self.deletes, self.lists];
        let [reads, writes, deletes, lists] = counts.map(|n| HumanCount(n).to_string());
        [label.into(), reads, writes, deletes, lists, causes]
    }
}

impl Day {
    fn row(&self, label: &str) -> [String; 6] {
        let causes = self.writes_by_cause.iter().filter(|&(_, &n)| n > 0);
        let causes: Vec<_> = causes.map(|(cause, &n)| format!("{cause} {}", HumanCount(n))).collect();
        self.counts.row(label, causes.join(", "))
    }
}

pub fn run(api: &Api) -> Result<Report> {
    let reply = api.get("usage")?;
    let usage: Usage = reply.parse()?;
    let earlier = usage.days.iter().filter(|day| day.date != usage.today.date && day.counts != Counts::default());
    let rows = earlier.map(|day| day.row(&day.date));
    let rows = rows.chain([usage.today.row("today"), usage.quota.counts.row("free quota", String::new())]);
    let (held, room) = (DecimalBytes(usage.storage_bytes), DecimalBytes(usage.quota.storage_bytes));
    let mut lines = vec![
        table(["DAY (UTC)", "READS (ESTIMATE)", "WRITES", "DELETES", "LISTS", "WRITES BY CAUSE"], rows),
        String::new(),
        format!("Plan: {}. Storage: {held}, of the free plan's {room}.", usage.plan),
    ];
    if let Some(ratio) = usage.reads_per_write {
        lines.push(format!(
            "Reads per write: {ratio:.1}. The free plan's quotas stand at {}.",
            usage.free_reads_per_write
        ));
    }
    for (kind, time) in usage.runs_out {
        lines.extend(time.map(|time| format!("At this pace today's free {kind} run out at {}.", time::date(time))));
    }
    lines.push(format!("On the paid plan a month of this adds ${:.2} for KV.", usage.paid_month_usd));
    lines.extend(usage.advice.iter().map(|advice| format!("Advice: {advice}")));
    lines.push(usage.note);
    reply.report(lines.join("\n"))
}
