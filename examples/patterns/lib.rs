//! The five patterns in an ordinary workers-rs Worker. `npm run patterns` runs it. `PUT` publishes and `GET` reads:
//!
//!     curl -T home.html localhost:8787/home             # a versioned value, served at /
//!     curl -T greetings.json localhost:8787/config      # {"greeting": "Hello"}, served at /greeting
//!     curl -T prices.csv -H 'content-type: text/csv' localhost:8787/files/prices.csv
//!     curl localhost:8787/files                         # the index
//!     curl localhost:8787/report                        # slow once, and never again
//!
//! Anyone may `PUT` here. A real Worker checks a token first, and makes its writes in one place.

use kv_patterns::index_key::IndexKey;
use kv_patterns::module_cache::{Json, Key, ModuleCache, Record};
use kv_patterns::swr::{Lifetime, Swr};
use kv_patterns::versioned::Versioned;
use kv_patterns::worker_0_10::WorkerRuntime;
use kv_patterns::{Clock, KvWrite, SHORT_CACHE_TTL_S, metadata};
use std::collections::{BTreeMap, BTreeSet};
use worker::{Context, Env, Headers, Method, Request, Response, Result, event};

type Config = Json<BTreeMap<String, String>>;

const CONFIG: Key<Config> = Key::fixed("config");
const REPORT: Lifetime = Lifetime { fresh: 2_000, stale: 86_400_000 };

/// What an isolate keeps between requests. Clones share their contents.
#[derive(Clone)]
struct Caches {
    pages: Versioned,
    config: ModuleCache<Config>,
    files: IndexKey<Json<BTreeSet<String>>>,
    reports: Swr,
}

thread_local! {
    static CACHES: Caches = Caches {
        pages: Versioned::default(),
        config: ModuleCache::default(),
        files: IndexKey::new(Key::fixed("index")),
        reports: Swr::default(),
    };
}

#[event(fetch)]
async fn fetch(mut request: Request, env: Env, ctx: Context) -> Result<Response> {
    let runtime = WorkerRuntime::new(&env, ctx, "KV")?;
    let Caches { pages, config, files, reports } = CACHES.with(Clone::clone);
    let path = request.path();

    match (request.method(), path.as_str()) {
        // 1. A versioned value: the body and then the pointer, read back with a parallel join.
        (Method::Put, "/home") => {
            let headers = [("content-type", "text/html; charset=utf-8")];
            Response::ok(pages.publish(&runtime, "homepage-html", &request.bytes().await?, &headers).await?)
        }
        (Method::Get, "/") => match pages.read(&runtime, "homepage-html").await {
            Ok(Some(page)) => {
                let response = respond(&page.content)?;
                if page.is_fallback {
                    response.headers().set("cache-control", "no-store")?;
                }
                Ok(response)
            }
            Ok(None) => Response::error("PUT a page to /home first.", 404),
            Err(error) => Response::error(error.to_string(), 503),
        },

        // 2. A module-scope cache: nearly every request finds the config parsed, in memory.
        (Method::Put, "/config") => {
            let json = request.bytes().await?;
            if let Err(error) = Config::parse(&json, None) {
                return Response::error(format!("The config must be a JSON object of strings: {error}"), 400);
            }
            runtime.put(CONFIG.as_str(), &json, "null").await?;
            Response::ok("Saved. Each isolate reads it within 25 s of KV showing it.")
        }
        (Method::Get, "/greeting") => {
            let config = config.get(&runtime, &CONFIG).await?;
            Response::ok(config.0.get("greeting").map_or("No greeting is set.", String::as_str))
        }

        // 3. An index key: listing costs no `list()`, and a 404 costs no read.
        (Method::Get, "/files") => Response::from_json(&files.get(&runtime).await?.0),
        (Method::Get, file) if file.starts_with("/files/") && !files.get(&runtime).await?.0.contains(file) => {
            Response::error("Not found", 404)
        }

        // 4. Headers from metadata: one read gives a file and its content type.
        (Method::Put, file) if file.starts_with("/files/") => {
            let content_type = request.headers().get("content-type")?.unwrap_or("text/plain".into());
            metadata::put(&runtime, file, &request.bytes().await?, &[("content-type", &content_type)]).await?;
            files.update(&runtime, |names| names.extend([file.into()])).await?;
            Response::ok("Saved.")
        }
        (Method::Get, file) if file.starts_with("/files/") => {
            match metadata::get(&runtime, file, SHORT_CACHE_TTL_S).await? {
                Some(content) => respond(&content),
                None => Response::error("The file is in the index, but has not arrived here yet.", 503),
            }
        }

        // 5. Stale-while-revalidate: only the first visitor waits, and KV is written when the text changes.
        (Method::Get, "/report") => {
            let background = runtime.clone();
            let render = move || async move {
                background.sleep(1_000).await;
                Ok(format!("There are {} files.", files.get(&background).await?.0.len()).into())
            };
            Response::from_bytes(reports.get(&runtime, "report", REPORT, render).await?.to_vec())
        }

        _ => Response::error("Not found", 404),
    }
}

fn respond(content: &metadata::Content) -> Result<Response> {
    let headers = Headers::new();
    for (name, value) in &content.headers {
        headers.append(name, value)?;
    }
    Ok(Response::from_bytes(content.body.clone())?.with_headers(headers))
}
