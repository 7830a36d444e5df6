//! The variables that every program in a box starts with.

use super::OWN_PROGRAMS;
use crate::install::MANAGERS;
use crate::project::Project;
use crate::relay::protocol::{Environment, GUEST_HOME, GUEST_PROVIDED, GUEST_SHIMS, PROXY_PORT};
use crate::toolchain::{Lent, certificates};

/// Built from nothing: no value of the host's environment is passed on.
pub fn environment(project: &Project, tools: &Lent, npm_has_certificates: bool) -> Environment {
    let own = [GUEST_SHIMS.to_owned()]
        .into_iter()
        .chain(OWN_PROGRAMS.map(|bin| format!("{GUEST_HOME}/{bin}")));
    let lent = tools.path.iter().map(|folder| folder.to_string_lossy().into_owned());
    let path: Vec<_> = own.chain([format!("{GUEST_PROVIDED}/bin")]).chain(lent).collect();
    let mut env = Vec::from(
        [
            ("PATH", path.join(":").as_str()),
            ("HOME", GUEST_HOME),
            ("USER", "dev"),
            ("LOGNAME", "dev"),
            ("SHELL", "/bin/bash"),
            ("LANG", "C.UTF-8"),
            ("SAFEDEV_BOX", &project.name),
            ("GIT_CONFIG_SYSTEM", &format!("{GUEST_PROVIDED}/gitconfig")),
            ("npm_config_globalconfig", &format!("{GUEST_PROVIDED}/npmrc")),
            ("XDG_CONFIG_DIRS", &format!("{GUEST_PROVIDED}/xdg:/etc/xdg")),
        ]
        .map(owned),
    );
    let proxy = format!("http://127.0.0.1:{PROXY_PORT}");
    for (name, value) in
        [("http_proxy", &*proxy), ("https_proxy", &proxy), ("no_proxy", "localhost,127.0.0.1,::1")]
    {
        env.extend([(name.to_owned(), value.to_owned()), (name.to_uppercase(), value.to_owned())]);
    }
    // Berry reads no others.
    env.extend([("YARN_HTTP_PROXY", &*proxy), ("YARN_HTTPS_PROXY", &proxy)].map(owned));
    // Node parses the whole bundle at each start, so it gets one only where the host's has one.
    let node = "NODE_EXTRA_CA_CERTS";
    let node_needs_it = npm_has_certificates || std::env::var_os(node).is_some();
    for name in certificates::VARIABLES.iter().filter(|name| **name != node || node_needs_it) {
        env.push(((*name).to_owned(), format!("{GUEST_PROVIDED}/certificates.pem")));
    }
    env.extend(MANAGERS.iter().flat_map(|manager| manager.defaults).copied().map(owned));
    env.extend(tools.env.clone());
    env
}

pub fn owned((name, value): (&str, &str)) -> (String, String) {
    (name.to_owned(), value.to_owned())
}
