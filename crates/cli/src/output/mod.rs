//! What the tool prints: reports, tables and times.

pub mod report;
pub mod time;
