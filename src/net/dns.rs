//! The box's name service. A name gets a stand-in address, so that nothing is asked of a real
//! resolver until a connection to that name has passed policy.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use tokio::net::UdpSocket;

use super::Host;

const HEADER: usize = 12;
/// With the length of each label, and the empty one at the end.
const LONGEST_NAME: usize = 255;
const A: u16 = 1;
const AAAA: u16 = 28;
const INTERNET: u16 = 1;
/// MX, TXT and SRV, which no stand-in can answer. `mongodb+srv://` needs two of them.
const FORWARDED: [u16; 3] = [15, 16, 33];
const LIFE_IN_SECONDS: u32 = 60;
const TIME_TO_RESOLVE: Duration = Duration::from_secs(4);

/// 198.18.0.0/15 is set aside for tests of networks, so no real host is there.
const FIRST_STAND_IN: u32 = Ipv4Addr::new(198, 18, 0, 1).to_bits();
const STAND_INS: u32 = (1 << 17) - 2;
/// Far fewer, so that a forgotten address stays unused for long before it means another name.
const MOST_NAMES: usize = 16_384;

#[derive(Debug, PartialEq)]
pub struct Query {
    id: [u8; 2],
    /// As it was typed, which some resolvers check in the answer.
    question: Vec<u8>,
    kind: u16,
    /// `None` if it is no host name.
    pub name: Option<String>,
}

#[derive(Clone, Copy)]
pub enum Status {
    Found = 0,
    Failed = 2,
    NoSuchName = 3,
    Refused = 5,
}

impl Query {
    pub fn parse(packet: &[u8]) -> Option<Self> {
        let (&[a, b, flags, _, 0, 1, ..], body) = packet.split_first_chunk::<HEADER>()? else {
            return None;
        };
        let (mut labels, mut rest) = (Vec::new(), body);
        while let (length @ 1..64, after) = rest.split_first().map(|(n, after)| (*n, after))? {
            let (label, after) = after.split_at_checked(length.into())?;
            // Beyond ASCII there are other dots, and letters that would be mapped to plain ones.
            labels.push(str::from_utf8(label).ok().filter(|it| it.is_ascii() && !it.contains('.')));
            rest = after;
            if body.len() - rest.len() >= LONGEST_NAME {
                return None;
            }
        }
        let &[0, k1, k2, c1, c2] = rest.first_chunk()? else { return None };
        let is_plain_query = flags & 0xf8 == 0 && u16::from_be_bytes([c1, c2]) == INTERNET;
        let name = labels.into_iter().collect::<Option<Vec<_>>>().map(|labels| labels.join("."));
        is_plain_query.then(|| Self {
            id: [a, b],
            question: body[..body.len() - rest.len() + 5].to_vec(),
            kind: u16::from_be_bytes([k1, k2]),
            name: match name.map(|name| name.parse()) {
                Some(Ok(Host::Name(name))) => Some(name),
                _ => None,
            },
        })
    }

    pub fn needs_a_real_resolver(&self) -> bool {
        FORWARDED.contains(&self.kind)
    }

    pub fn answer_from(&self, stand_ins: &mut StandIns) -> Vec<u8> {
        let Some(name) = &self.name else { return self.empty_answer(Status::NoSuchName) };
        let is_local = name == "localhost" || name.ends_with(".localhost");
        let address = match self.kind {
            A if is_local => Ipv4Addr::LOCALHOST.octets().to_vec(),
            A => stand_ins.address_of(name).octets().to_vec(),
            AAAA if is_local => std::net::Ipv6Addr::LOCALHOST.octets().to_vec(),
            _ if name.ends_with(".arpa") => return self.empty_answer(Status::NoSuchName),
            _ => return self.empty_answer(Status::Found),
        };
        let mut packet = self.empty_answer(Status::Found);
        packet[7] = 1;
        let the_questions_name = 0xc000 | HEADER as u16;
        packet.extend([the_questions_name, self.kind, INTERNET].map(u16::to_be_bytes).concat());
        packet.extend(LIFE_IN_SECONDS.to_be_bytes());
        packet.extend([&(address.len() as u16).to_be_bytes()[..], &address].concat());
        packet
    }

    pub fn empty_answer(&self, status: Status) -> Vec<u8> {
        [&self.id[..], &[0x81, 0x80 | status as u8, 0, 1, 0, 0, 0, 0, 0, 0], &self.question]
            .concat()
    }

    /// Asks the host's first name server for the name that was judged, and sends nothing else.
    pub async fn forward(&self, name: &str) -> io::Result<Vec<u8>> {
        let settings = std::fs::read_to_string("/etc/resolv.conf")?;
        let server = |line: &str| line.strip_prefix("nameserver")?.trim().parse::<IpAddr>().ok();
        let server = settings.lines().find_map(server);
        let server = server.ok_or_else(|| io::Error::other("this machine has no name server"))?;
        let socket = UdpSocket::bind(if server.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" }).await?;
        socket.connect((server, 53)).await?;

        let mut packet = [&self.id[..], &[1, 0, 0, 1, 0, 0, 0, 0, 0, 0]].concat();
        packet.extend(on_the_wire(name));
        packet.extend([self.kind, INTERNET].map(u16::to_be_bytes).concat());
        socket.send(&packet).await?;
        let mut answer = Vec::with_capacity(4096);
        tokio::time::timeout(TIME_TO_RESOLVE, socket.recv_buf(&mut answer)).await??;
        Ok(answer)
    }
}

fn on_the_wire(name: &str) -> Vec<u8> {
    let labels = name.split('.').chain([""]);
    labels.flat_map(|label| [&[label.len() as u8], label.as_bytes()].concat()).collect()
}

#[derive(Default)]
pub struct StandIns {
    addresses: HashMap<String, Ipv4Addr>,
    /// In the order of their addresses.
    names: VecDeque<String>,
    /// Of the oldest name, from the first stand-in.
    offset: u32,
}

impl StandIns {
    fn address_of(&mut self, name: &str) -> Ipv4Addr {
        if let Some(address) = self.addresses.get(name) {
            return *address;
        }
        if self.names.len() == MOST_NAMES {
            self.names.pop_front().map(|oldest| self.addresses.remove(&oldest));
            self.offset = (self.offset + 1) % STAND_INS;
        }
        let offset = (self.offset + self.names.len() as u32) % STAND_INS;
        let address = Ipv4Addr::from_bits(FIRST_STAND_IN + offset);
        self.names.push_back(name.to_owned());
        self.addresses.insert(name.to_owned(), address);
        address
    }

    /// What a program means when it connects to this address.
    pub fn host_at(&self, address: IpAddr) -> Host {
        let name = || {
            let IpAddr::V4(address) = address.to_canonical() else { return None };
            let offset =
                address.to_bits().checked_sub(FIRST_STAND_IN).filter(|n| *n < STAND_INS)?;
            self.names.get(((offset + STAND_INS - self.offset) % STAND_INS) as usize).cloned()
        };
        name().map_or(Host::Address(address.to_canonical()), Host::Name)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::mutation::{mutated, seeded};

    fn packet(name: &[u8], kind: u8) -> Vec<u8> {
        [&[7, 9, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0], name, &[0, 0, kind, 0, 1]].concat()
    }

    #[test]
    fn a_name_in_any_case_gets_one_address_that_leads_back_to_it() {
        let mut stand_ins = StandIns::default();
        for typed in [b"\x01a\x04test", b"\x01A\x04TesT"] {
            let answer = Query::parse(&packet(typed, 1)).unwrap().answer_from(&mut stand_ins);
            assert_eq!(answer[..8], [7, 9, 0x81, 0x80, 0, 1, 0, 1]);
            assert!(answer[HEADER..].starts_with(typed) && answer.ends_with(&[4, 198, 18, 0, 1]));
        }
        assert_eq!(stand_ins.host_at([198, 18, 0, 1].into()).to_string(), "a.test");
        assert_eq!(stand_ins.host_at([198, 18, 0, 2].into()).to_string(), "198.18.0.2");
    }

    #[test]
    fn what_a_rule_might_read_otherwise_is_no_name() {
        for typed in [
            &b"\x06a.test"[..],
            b"\x02a\0\x04test",
            b"\x0210\x011",
            b"\x01\xff",
            b"",
            b"\x05a%2eb",
            "\x05a\u{3002}b".as_bytes(),
        ] {
            assert_eq!(Query::parse(&packet(typed, 1)).unwrap().name, None, "{typed:?}");
        }
        assert_eq!(Query::parse(&packet(b"\xc0\x0c", 1)), None);
    }

    #[test]
    fn a_name_over_the_protocols_limit_gets_no_answer() {
        let query = |labels| Query::parse(&packet(&b"\x01a".repeat(labels), 1));
        assert_eq!(query(127).unwrap().name.unwrap().len(), 253);
        assert_eq!(query(128), None);
    }

    #[test]
    fn a_forgotten_address_never_leads_to_the_wrong_name() {
        let mut stand_ins = StandIns::default();
        let first = stand_ins.address_of("first");
        for number in 1..STAND_INS + 10 {
            let name = format!("n{number}");
            let address = stand_ins.address_of(&name);
            assert_eq!(stand_ins.host_at(address.into()), Host::Name(name));
            if number == STAND_INS - 1 {
                assert_eq!(stand_ins.host_at(first.into()), Host::Address(first.into()));
            }
        }
        assert_eq!((stand_ins.names.len(), stand_ins.addresses.len()), (MOST_NAMES, MOST_NAMES));
    }

    fn packets() -> [Vec<u8>; 4] {
        [
            packet(b"\x03www\x01A\x04test", 1),
            packet(b"\x01a\x09localhost", 28),
            packet(b"\x08_mongodb\x04_tcp\x01a\x04test", 33),
            packet(b"\x011\x012\x010\x03192\x07in-addr\x04arpa", 12),
        ]
    }

    proptest! {
        #![proptest_config(seeded(4000))]

        #[test]
        fn any_packet_gets_a_short_answer_about_its_own_name(bytes in mutated(&packets())) {
            let Some(query) = Query::parse(&bytes) else { return Ok(()) };
            let mut stand_ins = StandIns::default();
            let answer = query.answer_from(&mut stand_ins);
            prop_assert!(answer.len() <= 512 && answer[..2] == bytes[..2]);
            prop_assert!(bytes[HEADER..].starts_with(&query.question));
            prop_assert!(answer[HEADER..].starts_with(&query.question));
            prop_assert_eq!(Query::parse(&answer), None);
            prop_assert!(stand_ins.names.iter().all(|name| Some(name) == query.name.as_ref()));
            if let Some(name) = &query.name {
                prop_assert!(query.question.to_ascii_lowercase().starts_with(&on_the_wire(name)));
            }
        }
    }
}
