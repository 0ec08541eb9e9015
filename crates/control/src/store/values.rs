//! The types that a statement's arguments are made from, and that its rows are read as.

use newsstand_model::json;
use newsstand_model::units::{ReleaseId, Revision, Seconds, Version};
use serde::de::DeserializeOwned;
use serde_json::Value;

/// An argument of a statement. It borrows, so the code at each statement has nothing to allocate or drop.
#[derive(Clone, Copy)]
pub enum Argument<'a> {
    Null,
    Unsigned(u64),
    Signed(i64),
    Text(&'a str),
}

/// A type that can be an argument of a statement.
pub trait Bind {
    fn bind(&self) -> Argument<'_>;
}

macro_rules! bind {
    ($($kind:ty),* => |$value:ident| $argument:expr) => {$(
        impl Bind for $kind {
            fn bind(&self) -> Argument<'_> {
                let $value = self;
                $argument
            }
        }
    )*};
}
bind!(u64 => |number| Argument::Unsigned(*number));
bind!(usize => |number| Argument::Unsigned(*number as u64));
bind!(i64 => |number| Argument::Signed(*number));
bind!(ReleaseId, Revision, Seconds, Version => |number| Argument::Unsigned(number.0));
bind!(str, String => |text| Argument::Text(text));

impl<T: Bind + ?Sized> Bind for &T {
    fn bind(&self) -> Argument<'_> {
        T::bind(self)
    }
}

impl<T: Bind> Bind for Option<T> {
    fn bind(&self) -> Argument<'_> {
        self.as_ref().map_or(Argument::Null, T::bind)
    }
}

/// A type that one column can be read as.
pub trait Column: Sized {
    fn from_cell(cell: Value) -> Option<Self>;
}

impl Column for u64 {
    fn from_cell(cell: Value) -> Option<Self> {
        cell.as_u64()
    }
}

impl Column for String {
    fn from_cell(cell: Value) -> Option<Self> {
        if let Value::String(text) = cell { Some(text) } else { None }
    }
}

impl<T: Column> Column for Option<T> {
    fn from_cell(cell: Value) -> Option<Self> {
        if cell.is_null() { Some(None) } else { T::from_cell(cell).map(Some) }
    }
}

macro_rules! number_columns {
    ($($unit:ident),*) => {$(
        impl Column for $unit {
            fn from_cell(cell: Value) -> Option<Self> {
                cell.as_u64().map(Self)
            }
        }
    )*};
}
number_columns!(ReleaseId, Revision, Seconds, Version);

/// A column of JSON text.
pub struct Json<T>(pub T);

impl<T: DeserializeOwned> Column for Json<T> {
    fn from_cell(cell: Value) -> Option<Self> {
        json::read(cell.as_str()?).ok().map(Self)
    }
}

/// A type that a row can be read as: a [`Column`], or a tuple of them.
pub trait FromRow: Sized {
    fn from_row(cells: Vec<Value>) -> Option<Self>;
}

impl<T: Column> FromRow for T {
    fn from_row(cells: Vec<Value>) -> Option<Self> {
        <[Value; 1]>::try_from(cells).ok().and_then(|[cell]| T::from_cell(cell))
    }
}

macro_rules! tuple_rows {
    ($(($($column:ident),*)),*) => {$(
        impl<$($column: Column),*> FromRow for ($($column,)*) {
            fn from_row(cells: Vec<Value>) -> Option<Self> {
                let mut cells = cells.into_iter();
                Some(($($column::from_cell(cells.next()?)?,)*)).filter(|_| cells.next().is_none())
            }
        }
    )*};
}
tuple_rows!((A, B), (A, B, C), (A, B, C, D), (A, B, C, D, E), (A, B, C, D, E, F));
