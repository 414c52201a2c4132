//! Which addresses the tools may contact. A pure function, asked after DNS and at each redirect.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use purser_core::text::quoted;
use purser_core::{Refusal, ResourcePattern, Rule};
use url::{Host, Url};

#[derive(Debug, Clone)]
pub struct Reach {
    /// The agent's `allowedResources` other than `*`.
    named: Vec<ResourcePattern>,
    sidecar_port: Option<u16>,
    /// An MCP server, whose URL stands for any endpoint that it names on its own origin.
    server: Option<Url>,
}

impl Reach {
    pub fn new(named: Vec<ResourcePattern>, sidecar_port: Option<u16>) -> Self {
        Self { named, sidecar_port, server: None }
    }

    /// For a call of `tool`, or else to list the tools.
    pub fn of_server(&self, server: &Url, tool: Option<&str>) -> Self {
        let named = self.named.iter().map(|entry| entry.for_tool(tool)).collect();
        Self { named, server: Some(server.clone()), ..*self }
    }

    pub fn opened_to(&self, url: &Url) -> Self {
        let mut reach = self.clone();
        reach.named.extend(format!("{}/*", url.origin().ascii_serialization()).parse().ok());
        reach
    }

    /// An address in a URL never meets the resolver.
    pub fn check_literal(&self, url: &Url) -> Result<(), Refusal> {
        match url.host() {
            Some(Host::Ipv4(address)) => self.check(url, address.into()),
            Some(Host::Ipv6(address)) => self.check(url, address.into()),
            _ => Ok(()),
        }
    }

    /// Whether `url` may be requested at `address`, which its host is or resolved to.
    pub fn check(&self, url: &Url, address: IpAddr) -> Result<(), Refusal> {
        let url =
            self.server.as_ref().filter(|server| server.origin() == url.origin()).unwrap_or(url);
        let address = address.to_canonical();
        if is_public(address) {
            return Ok(());
        }
        let is_here = address.is_loopback() || address.is_unspecified();
        if is_here && url.port_or_known_default() == self.sidecar_port {
            return Err(
                Rule::PrivateAddress.because("the tools never reach the sidecar's own port")
            );
        }
        let mut by_address = url.clone();
        let _ = by_address.set_ip_host(address);
        // Whoever runs a public name's DNS can point it anywhere, so listing it opens nothing.
        let spellings = [Some(&by_address), Some(url).filter(|url| has_private_name(url))];
        let is_named = |test: fn(&ResourcePattern, &Url) -> bool| {
            spellings.iter().flatten().any(|url| self.named.iter().any(|entry| test(entry, url)))
        };
        if is_named(ResourcePattern::matches) {
            return Ok(());
        }
        if is_named(ResourcePattern::shares_origin) {
            return Err(Rule::Resource
                .because(format!("{} is not in allowedResources", quoted(url.as_str()))));
        }
        Err(Rule::PrivateAddress.because(format!(
            "{} leads to {address}, which is not a public address; the operator can open it by \
             adding \"{}/*\" to allowedResources",
            quoted(url.as_str()),
            by_address.origin().ascii_serialization(),
        )))
    }
}

/// A name that cannot be registered in the public DNS.
fn has_private_name(url: &Url) -> bool {
    let Some(Host::Domain(name)) = url.host() else { return true };
    let name = name.trim_end_matches('.');
    let endings = [".localhost", ".local", ".internal", ".lan", ".home.arpa", ".test"];
    !name.contains('.') || endings.iter().any(|ending| name.ends_with(ending))
}

pub fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    let is_special = matches!(
        address.octets(),
        // "This network", carrier-grade NAT, protocol assignments, benchmarking, multicast and up.
        [0, ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18 | 19, ..] | [224..=255, ..]
    );
    !(is_special
        || address.is_loopback()
        || address.is_private()
        || address.is_link_local()
        || address.is_documentation())
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    let embedded = |high: u16, low: u16| Ipv4Addr::from(u32::from(high) << 16 | u32::from(low));
    match address.segments() {
        // NAT64 and 6to4 lead to the IPv4 address inside them.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            is_public_v4(embedded(high, low))
        }
        // Protocol assignments, Teredo among them, and documentation.
        [0x2001, 0..=0x1ff | 0xdb8, ..] => false,
        [first, ..] => (0x2000..=0x3ffe).contains(&first),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(entries: &[&str], url: &str, address: &str) -> Option<Rule> {
        let named = entries.iter().map(|entry| entry.parse().unwrap()).collect();
        let reach = Reach::new(named, Some(7402));
        reach.check(&url.parse().unwrap(), address.parse().unwrap()).err().map(|why| why.rule)
    }

    #[test]
    fn only_public_addresses_are_open_by_default() {
        let closed = "127.0.0.1 127.9.9.9 0.0.0.0 10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 \
            169.254.169.254 100.64.0.1 100.100.100.200 192.0.0.192 198.18.0.1 224.0.0.1 \
            255.255.255.255 :: ::1 fe80::1 fc00::1 fd00:ec2::254 fec0::1 ff02::1 ::ffff:127.0.0.1 \
            ::ffff:10.0.0.1 ::127.0.0.1 64:ff9b::a00:1 64:ff9b:1::1 2002:7f00:1:: 2001::1";
        for address in closed.split(' ') {
            let verdict = verdict(&[], "https://a.example/", address);
            assert_eq!(verdict, Some(Rule::PrivateAddress), "{address}");
        }
        for address in "8.8.8.8 172.32.0.1 100.128.0.1 2606:4700::1 64:ff9b::808:808".split(' ') {
            assert_eq!(verdict(&[], "https://a.example/", address), None, "{address}");
        }
    }

    #[test]
    fn an_entry_opens_the_address_port_and_path_that_it_names() {
        let entries = ["http://127.0.0.1:7401/v1/*", "http://nas.internal/*"];
        for (url, address, expected) in [
            ("http://127.0.0.1:7401/v1/x", "127.0.0.1", None),
            ("http://0x7f.1:7401/v1/x", "127.0.0.1", None),
            ("http://localhost:7401/v1/x", "127.0.0.1", None),
            ("http://nas.internal/x", "10.0.0.5", None),
            ("http://127.0.0.1:7401/admin", "127.0.0.1", Some(Rule::Resource)),
            ("http://127.0.0.1:7400/v1/x", "127.0.0.1", Some(Rule::PrivateAddress)),
            ("http://127.0.0.2:7401/v1/x", "127.0.0.2", Some(Rule::PrivateAddress)),
        ] {
            assert_eq!(verdict(&entries, url, address), expected, "{url}");
        }
    }

    #[test]
    fn a_listed_public_name_cannot_be_pointed_inward() {
        let verdict = verdict(&["http://a.example/*"], "http://a.example/x", "169.254.169.254");
        assert_eq!(verdict, Some(Rule::PrivateAddress));
    }

    #[test]
    fn no_entry_opens_the_sidecars_port() {
        for (host, address) in
            [("127.0.0.1", "127.0.0.1"), ("0.0.0.0", "0.0.0.0"), ("localhost", "::ffff:127.0.0.1")]
        {
            let url = format!("http://{host}:7402/");
            assert_eq!(verdict(&[&format!("{url}*")], &url, address), Some(Rule::PrivateAddress));
        }
    }
}
