//! What kind of place an address is.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Public,
    Private,
    /// This machine.
    Loopback,
    /// Link-local, cloud metadata and what cannot be connected to. No rule opens these.
    Forbidden,
}

/// The metadata services that lie outside the link-local ranges: Alibaba, Azure and Oracle.
const METADATA_V4: [Ipv4Addr; 3] = [
    Ipv4Addr::new(100, 100, 100, 200),
    Ipv4Addr::new(168, 63, 129, 16),
    Ipv4Addr::new(192, 0, 0, 192),
];
/// Amazon's (with its pod identity agent) and Google's.
const METADATA_V6: [Ipv6Addr; 3] = [
    Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254),
    Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x23),
    Ipv6Addr::new(0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254),
];

impl Class {
    /// By the address alone.
    pub fn of(address: IpAddr) -> Self {
        match address.to_canonical() {
            IpAddr::V4(address) => Self::of_v4(address),
            IpAddr::V6(address) => Self::of_v6(address),
        }
    }

    /// Also knows this machine's own addresses, which lead to the same services as its loopback.
    pub fn here(address: SocketAddr) -> Self {
        match Self::of(address.ip()) {
            Self::Public | Self::Private if is_own(address) => Self::Loopback,
            class => class,
        }
    }

    fn of_v4(address: Ipv4Addr) -> Self {
        match address.octets() {
            _ if METADATA_V4.contains(&address) => Self::Forbidden,
            [127, ..] | [0, 0, 0, 0] => Self::Loopback,
            [0, ..] | [169, 254, ..] | [224..=239, ..] | [255, 255, 255, 255] => Self::Forbidden,
            [10, ..] | [172, 16..=31, ..] | [192, 168, ..] | [100, 64..=127, ..] => Self::Private,
            [192, 0, 0, _] | [198, 18..=19, ..] | [240..=255, ..] => Self::Private,
            _ => Self::Public,
        }
    }

    fn of_v6(address: Ipv6Addr) -> Self {
        let carried =
            |high: u16, low: u16| Self::of_v4((u32::from(high) << 16 | u32::from(low)).into());
        match address.segments() {
            _ if METADATA_V6.contains(&address) => Self::Forbidden,
            [0, 0, 0, 0, 0, 0, 0, 0 | 1] => Self::Loopback,
            // NAT64 and 6to4 lead to the IPv4 address inside them.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => carried(high, low),
            [0x64, 0xff9b, 1, ..] | [0xfc00..=0xfdff | 0xfec0..=0xfeff, ..] => Self::Private,
            [0x2000..=0x3fff, ..] => Self::Public,
            _ => Self::Forbidden,
        }
    }
}

/// Connecting a UDP socket only looks up the route, and sends nothing.
fn is_own(address: SocketAddr) -> bool {
    let any: IpAddr =
        if address.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let source = UdpSocket::bind((any, 0))
        .and_then(|socket| socket.connect(address).and_then(|()| socket.local_addr()));
    source.is_ok_and(|source| source.ip() == address.ip())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn known_addresses() {
        for (class, addresses) in [
            (Class::Forbidden, "169.254.169.254 100.100.100.200 168.63.129.16 fd00:ec2::254"),
            (Class::Forbidden, "fe80::1 ff02::1 224.0.0.1 ::ffff:169.254.169.254 ::a9fe:a9fe"),
            (Class::Loopback, "127.0.0.1 127.9.9.9 0.0.0.0 ::1 ::"),
            (Class::Private, "10.1.2.3 172.16.0.1 172.31.255.255 192.168.1.1 100.64.0.1 fd12::1"),
            (Class::Public, "172.32.0.1 198.51.100.7 2001:db8::1"),
        ] {
            for address in addresses.split(' ') {
                assert_eq!(Class::of(address.parse().unwrap()), class, "{address}");
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn an_address_keeps_its_class_inside_another(octets: [u8; 4]) {
            let plain = Ipv4Addr::from(octets);
            let bits = u128::from(plain.to_bits());
            let wrapped = [plain.to_ipv6_mapped().to_bits(), 0x64_ff9b << 96 | bits, 0x2002 << 112 | bits << 80];
            for wrapped in wrapped {
                prop_assert_eq!(Class::of(Ipv6Addr::from(wrapped).into()), Class::of(plain.into()));
            }
        }
    }
}
