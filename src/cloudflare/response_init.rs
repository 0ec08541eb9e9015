//! Makes the `ResponseInit` of a status and headers. It is much of what a warm request costs, for two reasons that shape
//! this file: each string must be copied out of wasm memory, and workerd reads a plain record of headers three times as
//! fast as it builds a `Headers` from a list.

use super::http::write_headers;
use newsstand_http::headers::Headers;
use std::cell::RefCell;
use wasm_bindgen::prelude::*;
use worker::js_sys::Object;
use worker::web_sys::ResponseInit;

/// An origin may send any names, so the list of them starts again at this length.
const MOST_FIELDS: usize = 48;

#[wasm_bindgen]
extern "C" {
    /// `Reflect::set` is several times slower than an assignment.
    type Record;
    #[wasm_bindgen(method, indexing_setter)]
    fn set(this: &Record, name: &JsValue, value: &JsValue);

    /// `web_sys` lacks this option of workerd's.
    type WorkerdInit;
    #[wasm_bindgen(method, setter = encodeBody)]
    fn set_encode_body(this: &WorkerdInit, mode: &str);
}

/// Text, with its copy in JavaScript.
struct Copied {
    text: String,
    copy: JsValue,
}

impl Copied {
    fn new(text: &str) -> Self {
        Self { text: text.into(), copy: text.into() }
    }
}

thread_local! {
    /// Each header name that has been sent, with its latest value. Most are the same from one response to the next.
    static FIELDS: RefCell<Vec<(Copied, Copied)>> = RefCell::default();
}

/// `None` if the runtime will not take the headers. It may also refuse them when it makes the response.
pub fn prepare(status: u16, headers: &Headers) -> Option<JsValue> {
    let init = ResponseInit::new();
    init.set_status(status);
    let fits_a_record = !headers.repeats_a_name() && !headers.has("__proto__");
    init.set_headers(&if fits_a_record { record(headers).into() } else { write_headers(headers).ok()?.into() });
    // Whatever has a Content-Encoding is encoded already, and the runtime would encode it again.
    if headers.has("content-encoding") {
        init.unchecked_ref::<WorkerdInit>().set_encode_body("manual");
    }
    Some(init.into())
}

fn record(headers: &Headers) -> Record {
    let record: Record = Object::new().unchecked_into();
    FIELDS.with_borrow_mut(|fields| {
        for (name, value) in &headers.0 {
            if let Some((name, latest)) = fields.iter_mut().find(|(known, _)| known.text == *name) {
                if latest.text != *value {
                    *latest = Copied::new(value);
                }
                record.set(&name.copy, &latest.copy);
                continue;
            }
            let field = (Copied::new(name), Copied::new(value));
            record.set(&field.0.copy, &field.1.copy);
            if fields.len() == MOST_FIELDS {
                fields.clear();
            }
            fields.push(field);
        }
    });
    record
}
