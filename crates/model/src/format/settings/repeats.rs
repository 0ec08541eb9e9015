//! What only the text of a settings document shows: a key that is given twice, of which a parser keeps the last.

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use std::collections::BTreeSet;
use std::fmt;

/// The names that lead to a member. A position in a list is written as a number.
pub type Place = Vec<String>;

/// Each member that repeats an earlier one's name. Text that is not JSON has none after its first error.
pub fn repeated_keys(text: &str) -> Vec<Place> {
    let mut walk = Walk::default();
    // The caller's own parse reports any error.
    let _ = (&mut walk).deserialize(&mut serde_json::Deserializer::from_slice(text.as_bytes()));
    walk.repeated
}

#[derive(Default)]
struct Walk {
    at: Place,
    repeated: Vec<Place>,
}

impl<'de> DeserializeSeed<'de> for &mut Walk {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Walk {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("any JSON")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        let mut seen = BTreeSet::new();
        while let Some(name) = members.next_key::<String>()? {
            self.at.push(name.clone());
            if !seen.insert(name) {
                self.repeated.push(self.at.clone());
            }
            members.next_value_seed(&mut *self)?;
            self.at.pop();
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        for position in 0_usize.. {
            self.at.push(position.to_string());
            let item = items.next_element_seed(&mut *self)?;
            self.at.pop();
            if item.is_none() {
                break;
            }
        }
        Ok(())
    }

    fn visit_unit<E: Error>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_bool<E: Error>(self, _: bool) -> Result<(), E> {
        Ok(())
    }

    fn visit_i64<E: Error>(self, _: i64) -> Result<(), E> {
        Ok(())
    }

    fn visit_u64<E: Error>(self, _: u64) -> Result<(), E> {
        Ok(())
    }

    fn visit_f64<E: Error>(self, _: f64) -> Result<(), E> {
        Ok(())
    }

    fn visit_str<E: Error>(self, _: &str) -> Result<(), E> {
        Ok(())
    }
}
