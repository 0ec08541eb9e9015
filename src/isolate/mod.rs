//! What an isolate keeps between requests. Only plain data and buffers are shared: a future, a channel or a
//! stream belongs to the request that made it, and no borrow is held across an await.

pub mod bodies;
pub mod chunks;
pub mod context;
mod read_ahead;
pub mod representation;
mod sampler;
