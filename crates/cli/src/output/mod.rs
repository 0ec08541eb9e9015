//! What the tool prints: reports, tables, times, warnings and questions.

pub mod changes;
pub mod report;
pub mod terminal;
pub mod time;
