//! The privileged step that turns every TCP connection out of a box into one to the relay.
//!
//! It speaks netlink itself, since neither `nft` nor `ip` need be installed. In their words:
//!
//! ```text
//! nft add rule inet safedev out meta l4proto tcp ip daddr != 127.0.0.0/8 redirect to :PROXY_PORT
//! ip route add local default dev lo src 127.0.0.1
//! ```

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr};

use rustix::net::{self, AddressFamily, Protocol, RecvFlags, SendFlags, SocketFlags, SocketType};

use crate::relay::protocol::PROXY_PORT;

const TABLE: &str = "safedev";
const CHAIN: &str = "out";
const LOOPBACK_DEVICE: u32 = 1;
const REGISTER: u32 = libc::NFT_REG_1 as u32;
const CREATE: i32 = libc::NLM_F_REQUEST | libc::NLM_F_CREATE | libc::NLM_F_APPEND;

/// The route comes last, so that a box which has it is known to have the rest.
pub fn install() -> io::Result<()> {
    let hook = [number(1, libc::NF_INET_LOCAL_OUT as u32), number(2, -100_i32 as u32)];
    let batch = |kind: i32| {
        message(kind, libc::NLM_F_REQUEST, &[0, 0, 0, libc::NFNL_SUBSYS_NFTABLES as u8], &[])
    };
    let changes = [
        batch(libc::NFNL_MSG_BATCH_BEGIN),
        change(libc::NFT_MSG_NEWTABLE, &[text(1, TABLE)]),
        change(
            libc::NFT_MSG_NEWCHAIN,
            &[text(1, TABLE), text(3, CHAIN), nested(4, &hook), text(7, "nat")],
        ),
        rule(libc::NFPROTO_IPV4, 16, &[127]),
        rule(libc::NFPROTO_IPV6, 24, &Ipv6Addr::LOCALHOST.octets()),
        batch(libc::NFNL_MSG_BATCH_END),
    ];
    send(Some(net::netlink::NETFILTER), &changes.concat())?;
    // A kernel may have no IPv6.
    let _ = route(libc::AF_INET6, &Ipv6Addr::LOCALHOST.octets());
    route(libc::AF_INET, &Ipv4Addr::LOCALHOST.octets())
}

/// Redirects TCP unless the destination, at this offset in the packet, starts with `loopback`.
fn rule(family: i32, offset: u32, loopback: &[u8]) -> Vec<u8> {
    let step = |name, fields: &[Vec<u8>]| nested(1, &[text(1, name), nested(2, fields)]);
    let value = |field, bytes: &[u8]| nested(field, &[attribute(1, bytes)]);
    let load = |key: i32| step("meta", &[number(1, REGISTER), number(2, key as u32)]);
    let compare = |how: i32, bytes: &[u8]| {
        step("cmp", &[number(1, REGISTER), number(2, how as u32), value(3, bytes)])
    };
    let (header, length) = (libc::NFT_PAYLOAD_NETWORK_HEADER as u32, loopback.len() as u32);
    let destination =
        [number(1, REGISTER), number(2, header), number(3, offset), number(4, length)];
    let steps = [
        load(libc::NFT_META_NFPROTO),
        compare(libc::NFT_CMP_EQ, &[family as u8]),
        load(libc::NFT_META_L4PROTO),
        compare(libc::NFT_CMP_EQ, &[libc::IPPROTO_TCP as u8]),
        step("payload", &destination),
        compare(libc::NFT_CMP_NEQ, loopback),
        step("immediate", &[number(1, REGISTER), value(2, &PROXY_PORT.to_be_bytes())]),
        step("redir", &[number(1, REGISTER)]),
    ];
    change(libc::NFT_MSG_NEWRULE, &[text(1, TABLE), text(2, CHAIN), nested(4, &steps)])
}

/// Every address is the box's own, so a packet that is not redirected goes nowhere.
fn route(family: i32, source: &[u8]) -> io::Result<()> {
    let mut head = [family as u8, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];
    head[4..8].copy_from_slice(&[
        libc::RT_TABLE_LOCAL,
        libc::RTPROT_BOOT,
        libc::RT_SCOPE_HOST,
        libc::RTN_LOCAL,
    ]);
    let fields = [
        attribute(libc::RTA_OIF, &LOOPBACK_DEVICE.to_ne_bytes()),
        attribute(libc::RTA_PREFSRC, source),
    ];
    send(None, &message(libc::RTM_NEWROUTE.into(), CREATE, &head, &fields))
}

/// The kernel has done the work when the call returns, and answers only if it failed.
fn send(protocol: Option<Protocol>, messages: &[u8]) -> io::Result<()> {
    let socket =
        net::socket_with(AddressFamily::NETLINK, SocketType::RAW, SocketFlags::CLOEXEC, protocol)?;
    net::send(&socket, messages, SendFlags::empty())?;
    let mut answer = [0; 20];
    let answered = net::recv(&socket, &mut answer, RecvFlags::DONTWAIT).is_ok();
    let [.., a, b, c, d] = answer;
    match -i32::from_ne_bytes([a, b, c, d]) {
        code if answered && code != 0 => Err(io::Error::from_raw_os_error(code)),
        _ => Ok(()),
    }
}

fn change(kind: i32, fields: &[Vec<u8>]) -> Vec<u8> {
    let head = [libc::NFPROTO_INET as u8, 0, 0, 0];
    message(libc::NFNL_SUBSYS_NFTABLES << 8 | kind, CREATE, &head, fields)
}

fn message(kind: i32, flags: i32, head: &[u8], fields: &[Vec<u8>]) -> Vec<u8> {
    let body = [head, &fields.concat()].concat();
    let length = (16 + body.len() as u32).to_ne_bytes();
    let (kind, flags) = ((kind as u16).to_ne_bytes(), (flags as u16).to_ne_bytes());
    [&length[..], &kind, &flags, &[0; 8], &body].concat()
}

fn attribute(field: u16, value: &[u8]) -> Vec<u8> {
    let length = 4 + value.len() as u16;
    let mut bytes = [&length.to_ne_bytes(), &field.to_ne_bytes(), value].concat();
    bytes.resize(bytes.len().next_multiple_of(4), 0);
    bytes
}

fn nested(field: u16, inner: &[Vec<u8>]) -> Vec<u8> {
    attribute(field | libc::NLA_F_NESTED as u16, &inner.concat())
}

fn number(field: u16, value: u32) -> Vec<u8> {
    attribute(field, &value.to_be_bytes())
}

fn text(field: u16, value: &str) -> Vec<u8> {
    attribute(field, &[value.as_bytes(), &[0]].concat())
}
