//! Git's credential helper in a box. The keeper answers, and only ever with a placeholder.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpStream};

use crate::relay::protocol::{CREDENTIAL_HOST, PROXY_PORT};

pub fn main() -> io::Result<()> {
    let asked = io::read_to_string(io::stdin())?;
    let field = |name| asked.lines().find_map(|line| line.strip_prefix(name));
    let wants_one = std::env::args().nth(2).is_some_and(|action| action == "get");
    let (true, Some("https"), Some(host)) = (wants_one, field("protocol="), field("host=")) else {
        return Ok(());
    };
    let (mut keeper, mut answer) =
        (TcpStream::connect((Ipv4Addr::LOCALHOST, PROXY_PORT))?, String::new());
    keeper.write_all(format!("GET http://{CREDENTIAL_HOST}/{host} HTTP/1.0\r\n\r\n").as_bytes())?;
    keeper.read_to_string(&mut answer)?;
    match answer.split_once("\r\n\r\n") {
        Some((_, reason)) => io::stderr().write_all(reason.as_bytes()),
        None => io::stdout().write_all(answer.as_bytes()),
    }
}
