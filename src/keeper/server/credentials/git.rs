//! Answering the box's git when it wants a login.

use std::sync::Arc;

use super::Source;
use crate::keeper::server::Keeper;
use crate::keeper::server::live::LiveBox;
use crate::net::Target;
use crate::relay::protocol::Origin;

/// Gives git's form of a login with a placeholder, or nothing where the user has no secret for it.
pub(in crate::keeper::server) async fn answer_git(
    keeper: &Arc<Keeper>,
    live: &Arc<LiveBox>,
    origin: &Origin,
    host: &str,
) -> Result<String, String> {
    let (target, all) = (
        Target::parse(host, Some(443))?,
        keeper.all_credentials().map_err(|it| format!("{it:#}"))?,
    );
    for credential in all.iter().filter(|credential| credential.scope.has_host(&target)) {
        let Source::Stored(secret) = &credential.source else { continue };
        keeper.value_of(credential).await.map_err(|error| format!("{error:#}"))?;
        keeper.ensure_granted(live, origin, credential).await?;
        let placeholder =
            keeper.placeholder(&credential.name).map_err(|error| error.to_string())?;
        return Ok(format!(
            "username={}\npassword={placeholder}\n",
            secret.user.as_deref().unwrap_or("x-access-token")
        ));
    }
    Ok(String::new())
}
