//! Warnings and questions. Both go to standard error, so that standard output holds only the result.

use super::report::printable;
use anyhow::{Context, Result, ensure};
use std::io::{self, IsTerminal};

pub fn warn(sentence: &str) {
    tell(&format!("warning: {sentence}"));
}

pub fn tell(text: &str) {
    eprintln!("{}", printable(text));
}

/// Whether someone is there to answer. Some CI services give a job a terminal, and all of them set `CI`.
pub fn is_attended() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal() && std::env::var_os("CI").is_none_or(|ci| ci.is_empty())
}

/// Asks a question, and fails unless the answer is yes.
pub fn confirm(question: &str) -> Result<()> {
    eprint!("{} [y/N] ", printable(question));
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).context("Cannot read the answer")?;
    ensure!(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"), "Stopped. The live site is as it was.");
    Ok(())
}
