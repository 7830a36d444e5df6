//! The relay as a program of its own, for a guest that cannot run the host's SafeDev.

mod base {
    mod lock;
    pub use lock::lock;
}

mod relay {
    pub mod files;
    pub mod guest;
    pub mod mux;
    pub mod protocol;
    pub mod wire;
}

mod terminal {
    pub mod pty;
}

fn main() -> std::io::Result<()> {
    let status = relay::guest::play_role().unwrap_or_else(|| {
        eprintln!("safedev: this is the box's relay; run safedev on the host");
        Ok(2)
    });
    std::process::exit(status?)
}
