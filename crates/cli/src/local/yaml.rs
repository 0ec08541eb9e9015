//! Reads YAML 1.2 as JSON. A key is always text, so `on`, `true` and `1.10` name variants as they are written.
//! Anchors and `<<` merges are expanded, within a limit, since a few lines of aliases can stand for gigabytes.

use crate::json::{Json, Object};
use anyhow::{Context, Result, bail, ensure};
use serde_json::{Number, Value};
use std::{collections::HashMap, str::Chars};
use yaml_rust2::parser::{Event, Parser, Tag};
use yaml_rust2::{Yaml, scanner::TScalarStyle};

/// As deep as a config may nest.
const NESTING: usize = 64;
/// Roughly how many bytes anchors and aliases may copy. It is far more than the Worker accepts.
const COPIED_BYTES: usize = 8 << 20;

/// The file's one document, which must be a mapping. An error gives the line.
pub fn parse(text: &str) -> Result<Json> {
    let mut reader = Reader { parser: Parser::new_from_str(text), line: 1, anchors: HashMap::new(), copied: 0 };
    reader.document().with_context(|| format!("line {}", reader.line))
}

struct Reader<'a> {
    parser: Parser<Chars<'a>>,
    line: usize,
    anchors: HashMap<usize, Json>,
    copied: usize,
}

impl Reader<'_> {
    fn next(&mut self) -> Result<Event> {
        let token = self.parser.next_token();
        self.line = token.as_ref().map_or_else(|error| error.marker().line(), |(_, marker)| marker.line());
        match token {
            Ok((Event::StreamStart | Event::DocumentStart | Event::DocumentEnd, _)) => self.next(),
            Ok((event, _)) => Ok(event),
            Err(error) => bail!("{}", error.info()),
        }
    }

    fn document(&mut self) -> Result<Json> {
        let first = self.next()?;
        ensure!(matches!(first, Event::MappingStart(..)), "The file must hold a mapping, such as `flags:`.");
        let document = self.node(first, 0)?;
        loop {
            match self.next()? {
                Event::StreamEnd => return Ok(document),
                // A `---` with nothing after it.
                Event::Scalar(text, TScalarStyle::Plain, ..) if text.is_empty() => {}
                _ => bail!("The file holds more than one YAML document."),
            }
        }
    }

    /// The value that begins with `event`.
    fn node(&mut self, event: Event, depth: usize) -> Result<Json> {
        ensure!(depth <= NESTING, "The file nests more than {NESTING} deep.");
        let (value, anchor, tag) = match event {
            Event::Alias(anchor) => {
                let value = self.anchors.get(&anchor).context("An alias cannot be inside its own anchor.")?.clone();
                self.count(&value, depth)?;
                return Ok(value);
            }
            Event::Scalar(text, style, anchor, tag) => {
                let is_text = tag.as_ref().map_or(style != TScalarStyle::Plain, |tag| tag.suffix == "str");
                (if is_text { Json::scalar(text) } else { Json::Scalar(plain_scalar(text)) }, anchor, tag)
            }
            Event::SequenceStart(anchor, tag) => (self.sequence(depth + 1)?, anchor, tag),
            Event::MappingStart(anchor, tag) => (self.mapping(depth + 1)?, anchor, tag),
            _ => bail!("A value is missing."),
        };
        if let Some(Tag { handle, suffix }) = tag {
            let is_core = ["str", "int", "float", "bool", "null", "seq", "map"].contains(&suffix.as_str());
            ensure!(handle == "tag:yaml.org,2002:" && is_core, "JSON has nothing like the tag {handle}{suffix}.");
        }
        if anchor != 0 {
            self.count(&value, depth)?;
            self.anchors.insert(anchor, value.clone());
        }
        Ok(value)
    }

    /// Counts one more copy of `value`, at `depth`.
    fn count(&mut self, value: &Json, depth: usize) -> Result<()> {
        ensure!(depth <= NESTING, "The file nests more than {NESTING} deep.");
        ensure!(self.copied <= COPIED_BYTES, "With its aliases expanded, the file is too large.");
        self.copied += 16 + value.as_scalar().and_then(Value::as_str).map_or(0, str::len);
        match value {
            Json::Array(items) => items.iter().try_for_each(|item| self.count(item, depth + 1)),
            Json::Object(members) => members.iter().try_for_each(|(name, item)| {
                self.copied += name.len();
                self.count(item, depth + 1)
            }),
            Json::Scalar(_) => Ok(()),
        }
    }

    fn sequence(&mut self, depth: usize) -> Result<Json> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd => return Ok(Json::Array(items)),
                event => items.push(self.node(event, depth)?),
            }
        }
    }

    fn mapping(&mut self, depth: usize) -> Result<Json> {
        let mut members = Object::new();
        let mut merged = Vec::new();
        loop {
            let (name, style) = match self.next()? {
                Event::MappingEnd => break,
                Event::Scalar(name, style, 0, None) => (name, style),
                // Unquoted, the operators `!`, `!!` and `!=` are YAML tags.
                _ => bail!("A key must be text, with no tag or anchor. Quote an operator such as \"!=\"."),
            };
            ensure!(!members.contains_key(&name), "The key {name:?} appears twice.");
            let event = self.next()?;
            match (self.node(event, depth)?, name == "<<" && style == TScalarStyle::Plain) {
                (Json::Array(sources), true) => merged.extend(sources),
                (source, true) => merged.push(source),
                (value, false) => drop(members.insert(name, value)),
            }
        }
        for source in merged {
            let Json::Object(source) = source else { bail!("`<<` takes a mapping, or a list of them.") };
            for (name, value) in source {
                members.entry(name).or_insert(value);
            }
        }
        Ok(Json::Object(members))
    }
}

/// An unquoted scalar, by YAML's core schema. `.inf` and `.nan` stay text, because JSON has neither.
fn plain_scalar(text: String) -> Value {
    match Yaml::from_str(&text) {
        Yaml::Null => Value::Null,
        Yaml::Boolean(truth) => truth.into(),
        Yaml::Integer(number) => number.into(),
        real @ Yaml::Real(_) => {
            let number = text.parse::<u64>().ok().map(Number::from).or_else(|| Number::from_f64(real.as_f64()?));
            number.map_or(Value::String(text), Value::Number)
        }
        _ if text == "Null" || text == "NULL" => Value::Null,
        _ => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn yaml_becomes_json_in_the_order_written() {
        for (yaml, json) in [
            ("z: {on: true, 1.10: off, true: ~}\na: no", r#"{"z":{"on":true,"1.10":"off","true":null},"a":"no"}"#),
            ("a: [1, '1', !!str 2, 2.5, 0x10, .inf, NULL, 1.2.3]", r#"{"a":[1,"1","2",2.5,16,".inf",null,"1.2.3"]}"#),
            ("a: 18446744073709551615\nb: 2030-01-31", r#"{"a":18446744073709551615,"b":"2030-01-31"}"#),
            ("---\r\n# note\r\na: |\r\n  x\r\n  y\r\n\r\nb:\r\n---\r\n", r#"{"a":"x\ny\n","b":null}"#),
            (
                "a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}\nc: *a",
                r#"{"a":{"x":1,"y":2},"b":{"y":3,"x":1},"c":{"x":1,"y":2}}"#,
            ),
        ] {
            assert_eq!(parse(yaml).unwrap().to_string(), json);
        }
    }

    #[test]
    fn what_json_cannot_hold_is_refused_with_its_line() {
        let doubling: String = (1..40).map(|n| format!("a{n}: &a{n} [*a{m}, *a{m}]\n", m = n - 1)).collect();
        let deepening: String = (1..99).map(|n| format!("a{n}: &a{n} [*a{}]\n", n - 1)).collect();
        for (yaml, reason) in [
            ("a: 1\nb: 2\na: 3", "line 3: The key \"a\" appears twice."),
            ("a: 1\n---\nb: 2", "line 3: The file holds more than one"),
            ("# only a comment", "must hold a mapping"),
            ("- a", "must hold a mapping"),
            ("a:\n  b: 1\n c: 2", "line 3"),
            ("a:\n  !=: [1, 2]", "line 2"),
            ("a: 1\nb: !secret x", "line 2: JSON has nothing like the tag !secret."),
            ("[a]: 1", "A key must be text"),
            ("a: &a [*a]", "inside its own anchor"),
            ("a: {<<: 1}", "`<<` takes a mapping"),
            (&format!("a: {}", "[".repeat(99) + &"]".repeat(99)), "64 deep"),
            (&format!("a0: &a0 x\n{deepening}"), "64 deep"),
            (&format!("a0: &a0 x\n{doubling}"), "too large"),
        ] {
            let refusal = format!("{:#}", parse(yaml).err().expect(yaml));
            assert!(refusal.contains(reason), "{yaml}: {refusal}");
        }
    }
}
