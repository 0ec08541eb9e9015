//! What a command prints. Results go to standard output; progress, notices and errors go to standard error.

use crate::problem::Problem;
use anyhow::Result;
use indicatif::HumanCount;
use newsstand_model::api::releases::Counts;
use serde::Serialize;
use std::io::{self, BufWriter, IsTerminal, Read, Seek, Write};
use std::process::ExitCode;
use tempfile::SpooledTempFile;

/// How many entries of a list that could be very long are shown. `--json` has them all.
const SHOWN: usize = 20;

/// A longer cell pushes its own row out of line, and leaves the others alone.
const WIDEST: usize = 60;

/// Longer JSON waits in a temporary file.
const JSON_MEMORY_BYTES: usize = 8 << 20;

/// How a result or an error is printed.
#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Text,
    Json,
}

pub struct Report {
    /// One line, which may list a million paths.
    json: SpooledTempFile,
    text: String,
    /// A file to print in place of the text.
    file: Option<Box<dyn Read>>,
    finished: bool,
}

impl Report {
    pub fn new(json: impl Serialize, text: impl Into<String>) -> Result<Self> {
        let mut line = BufWriter::new(SpooledTempFile::new(JSON_MEMORY_BYTES));
        serde_json::to_writer(&mut line, &json)?;
        writeln!(line)?;
        line.rewind()?;
        Ok(Self { json: line.into_inner()?, text: text.into(), file: None, finished: true })
    }

    /// A report that prints a file: byte for byte to a pipe. A terminal is shown `text` instead.
    pub fn file(json: impl Serialize, bytes: Box<dyn Read>, text: String) -> Result<Self> {
        if io::stdout().is_terminal() {
            return Self::new(json, text);
        }
        Ok(Self { file: Some(bytes), ..Self::new(json, "")? })
    }

    /// A command that ran but left something to do exits with status 3, so that a script notices.
    pub fn unfinished(self) -> Self {
        Self { finished: false, ..self }
    }

    pub fn unfinished_unless(self, is_finished: bool) -> Self {
        if is_finished { self } else { self.unfinished() }
    }

    pub fn print(self, style: Style) -> Result<ExitCode> {
        match self.file {
            _ if style == Style::Json => print(self.json),
            Some(bytes) => print(bytes),
            None => print_line(&printable(&self.text)),
        }?;
        Ok(ExitCode::from(if self.finished { 0 } else { 3 }))
    }
}

pub fn failure(error: &anyhow::Error, style: Style) -> ExitCode {
    let detail = format!("{error:#}");
    eprintln!("error: {}", printable(&detail));
    if style == Style::Json {
        let code = Problem::code_of(error).unwrap_or("local");
        // Standard error has the message already, and the exit status is a failure either way.
        let _ = print_line(&serde_json::json!({ "error": { "code": code, "detail": detail } }).to_string());
    }
    ExitCode::FAILURE
}

fn print_line(line: &str) -> io::Result<()> {
    print(format!("{line}\n").as_bytes())
}

fn print(mut output: impl Read) -> io::Result<()> {
    match io::copy(&mut output, &mut io::stdout()).and_then(|_| io::stdout().flush()) {
        // The reader, such as `head`, has all that it wants.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}

/// File names and flag values are other people's text, and must not drive the terminal.
pub fn printable(text: &str) -> String {
    text.replace("\r\n", "\n").replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "\u{fffd}")
}

/// Rows under their headings, in aligned columns.
pub fn table<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = [headings.map(String::from)].into_iter().chain(rows).collect();
    let mut widths = [0; N];
    for row in &rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.chars().count().clamp(*width, WIDEST);
        }
    }
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
        cells.collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// The first entries of a list, indented, and the number of the rest.
pub fn excerpt(entries: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut entries = entries.into_iter();
    let mut lines: Vec<_> = entries.by_ref().take(SHOWN).map(|entry| format!("  {entry}")).collect();
    match entries.count() {
        0 => {}
        rest => lines.push(format!("  and {} more", HumanCount(rest as u64))),
    }
    lines
}

/// "1 file", "2,500 files".
pub fn count(n: usize, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(n as u64), if n == 1 { "" } else { "s" })
}

/// "1 added, 20 changed, 0 removed".
pub fn tally(Counts { added, changed, removed }: Counts) -> String {
    format!("{} added, {} changed, {} removed", HumanCount(added), HumanCount(changed), HumanCount(removed))
}

/// The name that an enum's variant has in the API.
pub fn name_of(variant: impl Serialize) -> String {
    serde_json::to_value(variant).ok().and_then(|name| name.as_str().map(String::from)).unwrap_or_default()
}
