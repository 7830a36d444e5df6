//! Connecting to addresses that policy has passed, and carrying bytes both ways.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinSet;

const TIME_TO_CONNECT: Duration = Duration::from_secs(30);
/// How long one address gets before the next is tried beside it.
const HEAD_START: Duration = Duration::from_millis(250);
const SMALLEST_BUFFER: usize = 8 * 1024;
const LARGEST_BUFFER: usize = 128 * 1024;

/// The first of the addresses to answer.
pub async fn connect(addresses: &[SocketAddr]) -> io::Result<TcpStream> {
    let (mut untried, mut attempts) = (addresses.iter().copied(), JoinSet::new());
    let mut failure = io::Error::other("it has no address");
    loop {
        if let Some(address) = untried.next() {
            attempts.spawn(tokio::time::timeout(TIME_TO_CONNECT, TcpStream::connect(address)));
        }
        match tokio::time::timeout(HEAD_START, attempts.join_next()).await {
            Ok(None) => return Err(failure),
            Ok(Some(attempt)) => match attempt?.unwrap_or_else(|elapsed| Err(elapsed.into())) {
                Ok(stream) => return stream.set_nodelay(true).map(|()| stream),
                Err(error) => failure = error,
            },
            Err(_) => {}
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Traffic {
    pub sent: u64,
    pub received: u64,
}

/// Returns when both directions have ended, or one has failed. `traffic` is kept up to date.
pub async fn carry(
    program: impl AsyncRead + AsyncWrite,
    server: impl AsyncRead + AsyncWrite,
    traffic: &mut Traffic,
) {
    let (from_program, to_program) = tokio::io::split(program);
    let (from_server, to_server) = tokio::io::split(server);
    let upload = async {
        // A server may answer and close before it has read everything; its answer still counts.
        let _ = pump(from_program, to_server, &mut traffic.sent).await;
        Ok(())
    };
    let _ = tokio::try_join!(upload, pump(from_server, to_program, &mut traffic.received));
}

/// Like [`carry`], but the server gets only so many bytes, and is not told that they were the last.
pub async fn carry_one(
    program: impl AsyncRead + AsyncWrite,
    allowance: u64,
    server: impl AsyncRead + AsyncWrite,
    traffic: &mut Traffic,
) {
    let (from_program, to_program) = tokio::io::split(program);
    let (from_server, mut to_server) = tokio::io::split(server);
    let upload = async {
        let sent = tokio::io::copy(&mut from_program.take(allowance), &mut to_server).await;
        traffic.sent += sent.unwrap_or(0);
        std::future::pending().await
    };
    tokio::select! {
        () = upload => {}
        _ = pump(from_server, to_program, &mut traffic.received) => {}
    }
}

async fn pump(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    count: &mut u64,
) -> io::Result<()> {
    // It grows with the flow, so that a thousand quiet connections hold little memory.
    let mut buffer = vec![0; SMALLEST_BUFFER];
    loop {
        let length = match from.read(&mut buffer).await {
            Ok(length @ 1..) => length,
            ended => return to.shutdown().await.and(ended.map(drop)),
        };
        to.write_all(&buffer[..length]).await?;
        // TLS may hold the end of a message back, and the sender may be waiting for its answer.
        to.flush().await?;
        *count += length as u64;
        if length == buffer.len() {
            buffer.resize((length * 2).min(LARGEST_BUFFER), 0);
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{BufWriter, duplex};

    use super::*;

    #[tokio::test]
    async fn a_message_is_passed_on_whole_before_the_next_one_comes() {
        let ((mut sender, from), (to, mut receiver)) = (duplex(64), duplex(64));
        sender.write_all(b"hello").await.unwrap();
        let (mut count, mut heard) = (0, [0; 5]);
        let hearing = tokio::time::timeout(
            std::time::Duration::from_secs(30),
            receiver.read_exact(&mut heard),
        );
        tokio::select! {
            _ = pump(from, BufWriter::new(to), &mut count) => {}
            _ = hearing => {}
        }
        assert_eq!(&heard, b"hello");
    }
}
