//! A `Deserializer` that hides another behind trait objects, to keep the wasm small.
//!
//! Used directly, serde_json's parser is compiled again for each type that it reads, and once more under
//! `serde_path_to_error`. Through [`Input`] it is compiled once, and a type brings only the visitor method that its JSON
//! can call. Unlike serde_json, it does not take an array for a struct.

use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{self, DeserializeSeed, Deserializer, Error as _, MapAccess, SeqAccess, Unexpected, Visitor};
use serde_json::{Error, Number};
use std::{fmt, marker::PhantomData};

type Result<T, E = Error> = std::result::Result<T, E>;

/// What a type asks the parser for.
#[derive(Clone, Copy)]
enum Shape {
    Any,
    Ignored,
    Bool,
    Number,
    Text,
    Optional,
    Array,
    Object,
}

/// What the parser found.
enum Token<'a> {
    Null,
    Bool(bool),
    Number(Number),
    Text(&'a str),
    /// An optional value that is not null.
    Some(Input<'a>),
    Array(Container<'a>),
    Object(Container<'a>),
}

impl Token<'_> {
    fn refuse(self, expected: &dyn de::Expected) -> Error {
        let found = match self {
            Self::Null => Unexpected::Unit,
            Self::Bool(value) => Unexpected::Bool(value),
            Self::Number(_) => Unexpected::Other("number"),
            Self::Text(text) => Unexpected::Str(text),
            Self::Some(_) => Unexpected::Option,
            Self::Array(_) => Unexpected::Seq,
            Self::Object(_) => Unexpected::Map,
        };
        Error::invalid_type(found, expected)
    }
}

/// A parser that stands before one value.
trait Source {
    fn read(&mut self, shape: Shape, sink: &mut dyn Sink) -> Result<()>;
}

/// A type's visitor, with room for its result.
trait Sink {
    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result;
    fn accept(&mut self, token: Token) -> Result<()>;
}

/// The rest of an array, an object or a whole text.
pub trait Entries {
    /// Reads the next element or key, or else the last key's value. It does not call `read` at the end.
    fn next(&mut self, is_value: bool, read: Read) -> Result<()>;
}

pub struct Input<'a>(&'a mut dyn Source);
pub struct Container<'a>(pub &'a mut dyn Entries);

/// Deserialises one value, and keeps the result for its caller.
pub struct Read<'a>(&'a mut dyn FnMut(Input) -> Result<()>);

fn used() -> Error {
    Error::custom("a value was not read exactly once")
}

// The parser's side, which is compiled once for each parser. An error crosses it as text, from which serde_json takes
// the line and column back.

impl<'de> DeserializeSeed<'de> for Read<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        self.0(Input(&mut Parser(Some(parser), PhantomData))).map_err(de::Error::custom)
    }
}

struct Parser<'de, T>(T, PhantomData<&'de ()>);

impl<'de, D: Deserializer<'de>> Source for Parser<'de, Option<D>> {
    fn read(&mut self, shape: Shape, sink: &mut dyn Sink) -> Result<()> {
        let parser = self.0.take().ok_or_else(used)?;
        let relay = Relay(sink);
        let outcome = match shape {
            Shape::Any => parser.deserialize_any(relay),
            Shape::Ignored => parser.deserialize_ignored_any(relay),
            Shape::Bool => parser.deserialize_bool(relay),
            Shape::Number => parser.deserialize_u64(relay),
            Shape::Text => parser.deserialize_str(relay),
            Shape::Optional => parser.deserialize_option(relay),
            Shape::Array => parser.deserialize_seq(relay),
            Shape::Object => parser.deserialize_map(relay),
        };
        outcome.map_err(Error::custom)
    }
}

struct Elements<A>(A);
struct Members<A>(A);

impl<'de, A: SeqAccess<'de>> Entries for Parser<'de, Elements<A>> {
    fn next(&mut self, _: bool, read: Read) -> Result<()> {
        self.0.0.next_element_seed(read).map(drop).map_err(Error::custom)
    }
}

impl<'de, A: MapAccess<'de>> Entries for Parser<'de, Members<A>> {
    fn next(&mut self, is_value: bool, read: Read) -> Result<()> {
        let members = &mut self.0.0;
        if is_value { members.next_value_seed(read) } else { members.next_key_seed(read).map(drop) }
            .map_err(Error::custom)
    }
}

/// The one visitor that a parser sees.
struct Relay<'a>(&'a mut dyn Sink);

impl Relay<'_> {
    fn pass<E: de::Error>(self, token: Token) -> Result<(), E> {
        self.0.accept(token).map_err(E::custom)
    }
}

impl<'de> Visitor<'de> for Relay<'_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.expecting(out)
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        self.pass(Token::Null)
    }

    fn visit_none<E: de::Error>(self) -> Result<(), E> {
        self.pass(Token::Null)
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<(), E> {
        self.pass(Token::Bool(value))
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<(), E> {
        self.pass(Token::Number(value.into()))
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<(), E> {
        self.pass(Token::Number(value.into()))
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<(), E> {
        self.pass(Number::from_f64(value).map_or(Token::Null, Token::Number))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        self.pass(Token::Text(text))
    }

    fn visit_some<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        self.pass(Token::Some(Input(&mut Parser(Some(parser), PhantomData))))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, elements: A) -> Result<(), A::Error> {
        self.pass(Token::Array(Container(&mut Parser(Elements(elements), PhantomData))))
    }

    fn visit_map<A: MapAccess<'de>>(self, members: A) -> Result<(), A::Error> {
        self.pass(Token::Object(Container(&mut Parser(Members(members), PhantomData))))
    }
}

// A type's side, which is compiled for each type.

impl Container<'_> {
    fn next<'de, S: DeserializeSeed<'de>>(&mut self, is_value: bool, seed: S) -> Result<Option<S::Value>> {
        let mut seed = Some(seed);
        let mut value = None;
        let mut read = |input: Input| seed.take().ok_or_else(used)?.deserialize(input).map(|read| value = Some(read));
        self.0.next(is_value, Read(&mut read))?;
        Ok(value)
    }
}

impl<'de> SeqAccess<'de> for Container<'_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.next(false, seed)
    }
}

impl<'de> MapAccess<'de> for Container<'_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.next(false, seed)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        self.next(true, seed)?.ok_or_else(used)
    }
}

struct Slot<'de, V: Visitor<'de>, F> {
    visit: Option<(V, F)>,
    value: Option<V::Value>,
}

impl<'de, V: Visitor<'de>, F: FnOnce(V, Token) -> Result<V::Value>> Sink for Slot<'de, V, F> {
    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.visit.iter().try_for_each(|(visitor, _)| visitor.expecting(out))
    }

    fn accept(&mut self, token: Token) -> Result<()> {
        let (visitor, visit) = self.visit.take().ok_or_else(used)?;
        visit(visitor, token).map(|value| self.value = Some(value))
    }
}

/// Defines methods that ask for a shape, and pass the tokens that are listed to the type's visitor.
macro_rules! ask {
    ($($method:ident($($unused:ty),*))+ => $shape:ident, $visitor:ident $arms:tt) => {
        $(ask!(@one $method($($unused),*), $shape, $visitor $arms);)+
    };
    (@one $method:ident($($unused:ty),*), $shape:ident, $visitor:ident { $($token:pat => $visit:expr),+ }) => {
        fn $method<V: Visitor<'de>>(self, $(_: $unused,)* visitor: V) -> Result<V::Value> {
            let visit = |$visitor: V, token: Token| match token {
                $($token => $visit,)+
                #[allow(unreachable_patterns, reason = "some methods take every token")]
                other => Err(other.refuse(&$visitor)),
            };
            let mut slot = Slot { visit: Some((visitor, visit)), value: None };
            self.0.read(Shape::$shape, &mut slot)?;
            slot.value.ok_or_else(used)
        }
    };
}

type Name = &'static str;

impl<'de> Deserializer<'de> for Input<'_> {
    type Error = Error;

    ask!(deserialize_any() => Any, visitor {
        Token::Null => visitor.visit_unit(),
        Token::Bool(value) => visitor.visit_bool(value),
        Token::Number(number) => number.deserialize_any(visitor),
        Token::Text(text) => visitor.visit_str(text),
        Token::Array(elements) => visitor.visit_seq(elements),
        Token::Object(members) => visitor.visit_map(members)
    });
    ask!(deserialize_ignored_any() => Ignored, visitor { _ => visitor.visit_unit() });
    ask!(deserialize_bool() => Bool, visitor { Token::Bool(value) => visitor.visit_bool(value) });
    ask!(deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() => Number, visitor {
        Token::Number(number) => number.deserialize_any(visitor)
    });
    ask!(deserialize_str() deserialize_string() deserialize_identifier() => Text, visitor {
        Token::Text(text) => visitor.visit_str(text)
    });
    ask!(deserialize_option() => Optional, visitor {
        Token::Null => visitor.visit_none(),
        Token::Some(input) => visitor.visit_some(input)
    });
    ask!(deserialize_seq() deserialize_tuple(usize) deserialize_tuple_struct(Name, usize) => Array, visitor {
        Token::Array(elements) => visitor.visit_seq(elements)
    });
    ask!(deserialize_map() deserialize_struct(Name, &'static [Name]) => Object, visitor {
        Token::Object(members) => visitor.visit_map(members)
    });
    ask!(deserialize_enum(Name, &'static [Name]) => Any, visitor {
        Token::Text(name) => visitor.visit_enum(StrDeserializer::new(name)),
        Token::Object(members) => visitor.visit_enum(MapAccessDeserializer::new(members))
    });

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: Name, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    serde::forward_to_deserialize_any!(i8 i16 i32 i64 f32 f64 char bytes byte_buf unit unit_struct);
}
