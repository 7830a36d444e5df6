//! Lending a secret without giving it away: the box holds a placeholder, and the proxy puts the real
//! value on requests to the secret's own hosts.

mod authority;
pub mod intercept;
mod mask;
mod push;
mod scope;
pub mod store;
pub mod tls;

pub use authority::Authority;
pub use scope::{Scope, bears, substitute};
