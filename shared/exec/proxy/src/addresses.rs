//! Classifies IP addresses, to limit what an allowed host name may resolve to.

use std::net::{IpAddr, Ipv4Addr};

/// A set of IP addresses. Each class includes the previous one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum AddressClass {
    Public,
    /// Also private networks.
    Private,
    /// Also loopback and link-local addresses, which include cloud metadata services.
    Any,
}

impl AddressClass {
    pub(crate) fn include(self, address: IpAddr) -> bool {
        self >= Self::of(address)
    }

    fn of(address: IpAddr) -> Self {
        let v6 = match address.to_canonical() {
            IpAddr::V4(v4) => return Self::of_v4(v4),
            IpAddr::V6(v6) => v6,
        };
        match v6.segments() {
            // NAT64 and 6to4 carry an IPv4 address.
            [0x64, 0xff9b, _, _, _, _, high, low] | [0x2002, high, low, ..] => {
                Self::of_v4((u32::from(high) << 16 | u32::from(low)).into())
            }
            [0x2000..=0x3fff, ..] => Self::Public,
            // One cloud's metadata service.
            [0xfd00, 0xec2, ..] => Self::Any,
            _ if v6.is_unique_local() => Self::Private,
            _ => Self::Any,
        }
    }

    fn of_v4(address: Ipv4Addr) -> Self {
        match address.octets() {
            [0 | 127 | 224.., ..] | [169, 254, ..] | [192, 0, 0, _] => Self::Any,
            // Two more clouds' metadata services.
            [100, 100, 100, 200] | [168, 63, 129, 16] => Self::Any,
            [100, 64..=127, ..] | [198, 18 | 19, ..] => Self::Private,
            _ if address.is_private() => Self::Private,
            _ => Self::Public,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_classed_however_it_is_written() {
        let classes = [
            (AddressClass::Public, "203.0.113.7 2001:db8::1 64:ff9b::cb00:7107"),
            (
                AddressClass::Private,
                "10.0.0.1 172.31.0.1 192.168.1.1 100.64.0.1 fd12::1 2002:a00:1::",
            ),
            (AddressClass::Any, "127.0.0.2 0.0.0.0 :: ::1 ::ffff:127.0.0.1 169.254.0.9 fe80::1"),
        ];
        for (class, addresses) in classes {
            for address in addresses.split(' ') {
                assert_eq!(AddressClass::of(address.parse().unwrap()), class, "{address}");
            }
        }
    }
}
