//! Telling a box's programs of their placeholders, and having git use HTTPS where a secret can.

use std::collections::BTreeSet;

use color_eyre::eyre::Result;

use super::Source;
use crate::base::dir::Dir;
use crate::git;
use crate::keeper::server::Keeper;
use crate::net::secrets::store;
use crate::relay::protocol::{Environment, GUEST_PROVIDED};

impl Keeper {
    /// Gives the variables for a program that starts now.
    pub(in crate::keeper::server) fn provide_credentials(&self) -> Result<Environment> {
        let project = self.project();
        let (provided, secrets) =
            (Dir::open(&project.dir().join("provided"))?, store::all(&project.home)?);
        let hosts: BTreeSet<_> =
            secrets.values().flat_map(|it| it.scope().exact_hosts().collect::<Vec<_>>()).collect();
        provided.update(git::LOGIN_CONFIG, &git::login_config(project.root(), &hosts)?, 0o644)?;

        let (lent, mut env, mut netrc) = (self.lent_credentials()?, Vec::new(), String::new());
        for credential in &lent {
            let Source::Stored(secret) = &credential.source else { continue };
            let placeholder = self.placeholder(&credential.name)?;
            env.extend(secret.variable.clone().map(|name| (name, placeholder.clone())));
            for host in credential.scope.exact_hosts() {
                env.push((format!("npm_config_//{host}/:_authToken"), placeholder.clone()));
                let (name, user) = (
                    host.split(':').next().unwrap_or_default(),
                    secret.user.as_deref().unwrap_or("__token__"),
                );
                netrc += &format!("machine {name} login {user} password {placeholder}\n");
            }
        }
        if !netrc.is_empty() {
            provided.update("netrc", netrc.as_bytes(), 0o600)?;
            env.push(("NETRC".into(), format!("{GUEST_PROVIDED}/netrc")));
        }
        // Node is slow to read a bundle, so it is told of the box's authority only where it will meet it.
        let bundle =
            ("NODE_EXTRA_CA_CERTS".to_owned(), format!("{GUEST_PROVIDED}/certificates.pem"));
        env.extend((!lent.is_empty()).then_some(bundle));
        Ok(env)
    }
}
