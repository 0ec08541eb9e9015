//! Calls into JavaScript objects that have no typed binding. An exception becomes a [`Fault`].

use js_sys::futures::JsFuture;
use js_sys::{Array, Function, JSON, Object, Promise, Reflect};
use newsstand_model::error::Fault;
use wasm_bindgen::{JsCast, JsValue};

/// A member that is neither null nor undefined.
pub fn member(object: &JsValue, name: &str) -> Option<JsValue> {
    Reflect::get(object, &name.into()).ok().filter(|value| !value.is_null_or_undefined())
}

pub fn required(object: &JsValue, name: &str) -> Result<JsValue, Fault> {
    member(object, name).ok_or_else(|| Fault(format!("this runtime or wrangler.toml has no {name}")))
}

pub fn call(object: &JsValue, method: &str, arguments: &[&JsValue]) -> Result<JsValue, Fault> {
    let arguments: Array = arguments.iter().collect();
    Ok(Reflect::apply(required(object, method)?.unchecked_ref::<Function>(), object, &arguments)?)
}

pub async fn settled(promise: JsValue) -> Result<JsValue, Fault> {
    Ok(JsFuture::from(Promise::resolve(&promise)).await?)
}

pub async fn call_async(object: &JsValue, method: &str, arguments: &[&JsValue]) -> Result<JsValue, Fault> {
    settled(call(object, method, arguments)?).await
}

/// An object of the members that are not undefined.
pub fn object(members: &[(&str, JsValue)]) -> JsValue {
    let object = Object::new();
    for (name, value) in members.iter().filter(|(_, value)| !value.is_undefined()) {
        // Setting a member of a plain object cannot throw.
        let _ = Reflect::set(&object, &(*name).into(), value);
    }
    object.into()
}

pub fn from_json(json: &str) -> Result<JsValue, Fault> {
    Ok(JSON::parse(json)?)
}

pub fn to_json(value: &JsValue) -> Result<String, Fault> {
    Ok(JSON::stringify(value)?.as_string().unwrap_or_else(|| "null".into()))
}

/// The members of an iterable, as a JSON array. One string crosses the boundary faster than many values.
pub fn iterable_to_json(iterable: &JsValue) -> Result<String, Fault> {
    to_json(&call(&required(&js_sys::global(), "Array")?, "from", &[iterable])?)
}
