//! A list that may be too long for memory. It is written once, and then read in order.

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::ser::{Error, SerializeMap};
use serde::{Serialize, Serializer};
use std::cell::RefCell;
use std::io::{BufRead, BufReader, BufWriter, Seek, Write};
use std::marker::PhantomData;
use tempfile::SpooledTempFile;

/// A longer list moves to a temporary file.
const MEMORY_BYTES: usize = 256 << 10;

pub struct Spool<T> {
    /// A line of JSON for each item.
    lines: RefCell<BufWriter<SpooledTempFile>>,
    len: usize,
    item: PhantomData<T>,
}

impl<T> Default for Spool<T> {
    fn default() -> Self {
        Self { lines: BufWriter::new(SpooledTempFile::new(MEMORY_BYTES)).into(), len: 0, item: PhantomData }
    }
}

impl<T: Serialize + DeserializeOwned> Spool<T> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn push(&mut self, item: &T) -> Result<()> {
        let mut line = serde_json::to_vec(item)?;
        line.push(b'\n');
        self.len += 1;
        self.lines.get_mut().write_all(&line).context("Cannot write to a temporary file")
    }

    pub fn read(&mut self) -> Result<impl Iterator<Item = Result<T>>> {
        items(self.lines.get_mut())
    }
}

fn items<T: DeserializeOwned>(lines: &mut BufWriter<SpooledTempFile>) -> Result<impl Iterator<Item = Result<T>>> {
    lines.rewind().context("Cannot write to a temporary file")?;
    Ok(BufReader::new(lines.get_mut()).lines().map(|line| Ok(serde_json::from_str(&line?)?)))
}

/// Names with their values are written as one object.
impl<V: Serialize + DeserializeOwned> Serialize for Spool<(String, V)> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_map(Some(self.len))?;
        for member in items::<(String, V)>(&mut self.lines.borrow_mut()).map_err(S::Error::custom)? {
            let (name, value) = member.map_err(S::Error::custom)?;
            object.serialize_entry(&name, &value)?;
        }
        object.end()
    }
}

#[test]
fn a_list_that_outgrows_memory_is_read_back_whole_each_time() {
    let members: Vec<_> = (0..20_000).map(|n| (format!("/line\n{n:05}"), n)).collect();
    let mut spool = Spool::default();
    for member in &members {
        spool.push(member).unwrap();
    }
    assert!(spool.lines.borrow().get_ref().is_rolled());
    assert_eq!(spool.read().unwrap().collect::<Result<Vec<_>>>().unwrap(), members);
    let object: std::collections::BTreeMap<_, _> = members.into_iter().collect();
    assert_eq!(serde_json::to_string(&spool).unwrap(), serde_json::to_string(&object).unwrap());
}
