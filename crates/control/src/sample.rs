//! The first few of any number of paths, for a message.

use serde::{Deserialize, Serialize};
use std::fmt;

const NAMED: usize = 10;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    first: Vec<String>,
    count: usize,
}

impl Sample {
    pub fn add(&mut self, path: &str) {
        self.count += 1;
        if self.first.len() < NAMED {
            self.first.push(path.into());
        }
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }
}

impl fmt::Display for Sample {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.first.join(", "))?;
        match self.count.saturating_sub(self.first.len()) {
            0 => Ok(()),
            more => write!(out, " and {more} more"),
        }
    }
}
