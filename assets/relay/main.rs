//! The relay as a program of its own, for a guest that cannot run the host's SafeDev.

mod base {
    mod lock;
    pub use lock::lock;
}

mod relay {
    pub mod guest;
    pub mod mux;
    pub mod protocol;
    pub mod wire;
}

mod terminal {
    pub mod pty;
}

fn main() -> std::io::Result<()> {
    if let Some(status) = relay::guest::shim::run_if_called() {
        std::process::exit(status);
    }
    if std::env::args_os().nth(1).is_none_or(|role| role != relay::protocol::STREAM_ROLE) {
        eprintln!("safedev: this is the box's relay; run safedev on the host");
        std::process::exit(2);
    }
    relay::guest::stream_main()
}
