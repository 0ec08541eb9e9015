//! The plain recipe, as a baseline: write the value, write the pointer, update the index. It has to break the
//! invariants, or they would prove nothing.

use crate::bytes::Bytes;
use crate::client::SITE;
use crate::node::{Node, Request};
use newsstand_http::headers::Headers;
use newsstand_model::error::Fault;
use newsstand_model::ports::{Blob, Body, Clock, Namespace};
use serde_json::json;
use std::collections::BTreeSet;

pub async fn fetch(node: &Node, request: &Request) -> (u16, Headers, Option<Bytes>) {
    let path = &request.url[SITE.len()..];
    let edited = path.strip_prefix("/_newsstand/files").or(path.strip_prefix("/_newsstand/versioned"));
    let result = match edited {
        Some(path) => edit(node, path, request).await.map(|()| Some((Headers::default(), Bytes::copy_of(b"{}")))),
        None => serve(node, if path == "/" { "/index.html" } else { path }).await,
    };
    match result {
        Ok(Some((headers, body))) => (200, headers, Some(body)),
        Ok(None) => (404, Headers::default(), None),
        Err(fault) => (if fault.is_quota() { 429 } else { 503 }, Headers::default(), None),
    }
}

async fn text(node: &Node, key: &str) -> Result<Option<String>, Fault> {
    Ok(node.kv_get(key, 30).await?.map(|stored| Bytes::of(Body::Streamed(stored.value)).unwrap().text()))
}

async fn index(node: &Node) -> Result<BTreeSet<String>, Fault> {
    Ok(text(node, "index").await?.map(|json| serde_json::from_str(&json).unwrap()).unwrap_or_default())
}

async fn edit(node: &Node, path: &str, request: &Request) -> Result<(), Fault> {
    if request.method == "PUT" {
        let version = format!("v{}", node.now());
        let metadata = json!({ "language": request.headers.get("content-language") }).to_string();
        node.kv_put(&format!("{path}-{version}"), request.body.clone().unwrap(), &metadata, None).await?;
        node.kv_put(&format!("{path}-version"), Bytes::copy_of(version.as_bytes()), "null", None).await?;
    }
    let mut paths = index(node).await?;
    if if request.method == "PUT" { paths.insert(path.into()) } else { paths.remove(path) } {
        node.kv_put("index", Bytes::copy_of(json!(paths).to_string().as_bytes()), "null", None).await?;
    }
    Ok(())
}

async fn serve(node: &Node, path: &str) -> Result<Option<(Headers, Bytes)>, Fault> {
    if !index(node).await?.contains(path) {
        return Ok(None);
    }
    let Some(version) = text(node, &format!("{path}-version")).await? else { return Ok(None) };
    Ok(node.kv_get(&format!("{path}-{version}"), 30).await?.map(|stored| {
        let metadata: serde_json::Value = serde_json::from_str(&stored.metadata.unwrap()).unwrap();
        (
            Headers::default().with("content-language", metadata["language"].as_str().unwrap_or_default()),
            Bytes::of(Body::Streamed(stored.value)).unwrap(),
        )
    }))
}
