//! Holds the fake KV and SQL to the cases that `tests/miniflare/conformance.test.mjs` runs on workerd's.

use crate::bytes::Bytes;
use crate::node::Node;
use crate::sql::{Disk, Handle};
use crate::world::World;
use newsstand_model::error::Fault;
use newsstand_model::ports::{Blob, Body, Namespace, Storage};
use serde_json::{Value, json};
use std::rc::Rc;

async fn run(node: &Node, storage: &Handle, case: &Value) -> Result<Value, Fault> {
    let number = |name: &str| case[name].as_u64();
    let key = case["key"].as_str().unwrap_or_default().repeat(number("repeat").unwrap_or(1) as usize);
    let sql = case["sql"].as_str().unwrap_or_default();
    Ok(match case["op"].as_str().unwrap() {
        "get" => {
            let stored = node.kv_get(&key, number("cache_ttl").unwrap_or(30) as u32).await?;
            json!(stored.map(|stored| (
                Bytes::of(Body::Streamed(stored.value)).unwrap().size(),
                stored.metadata.unwrap().len()
            )))
        }
        "put" => {
            let value = Bytes::copy_of(&vec![0; number("bytes").unwrap() as usize]);
            let metadata = json!("m".repeat(number("metadata_bytes").unwrap() as usize - 2)).to_string();
            let expires = number("expires_in").map(|seconds| node.world.now() / 1000 + seconds);
            node.kv_put(&key, value, &metadata, expires).await.map(|()| json!("ok"))?
        }
        "delete" => node.kv_delete(&key).await.map(|()| json!("ok"))?,
        "list" => json!(node.kv_list("", None).await?.keys),
        "sql" => json!(storage.exec(sql, case["arguments"].as_array().unwrap())?.rows),
        "undo" => storage.transaction(&mut || storage.exec(sql, &[]).is_err()).map(|()| json!("ok"))?,
        other => panic!("no such operation: {other}"),
    })
}

#[test]
fn the_fakes_agree_with_workerd() {
    World::run(1, async |world| {
        let node = Node { world, location: 0, background: 0 };
        let storage = Handle(Disk::new(), Rc::new(drop));
        for case in serde_json::from_str::<Vec<Value>>(include_str!("../fixtures/platform.json")).unwrap() {
            let failed = |fault: Fault| if fault.is_refusal() { json!("refused") } else { json!(fault.0) };
            assert_eq!(run(&node, &storage, &case).await.unwrap_or_else(failed), case["gives"], "{}", case["case"]);
        }
    });
}
