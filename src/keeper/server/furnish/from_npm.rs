//! Installing an npm package into the store. Its scripts run in a throwaway box.

use std::sync::Arc;
use std::time::Duration;

use color_eyre::eyre::{Result, WrapErr, bail};

use super::throwaway::Errand;
use crate::base::dir::Dir;
use crate::base::text::printable;
use crate::keeper::protocol::Event;
use crate::keeper::server::caller::Caller;
use crate::keeper::server::live::LiveBox;
use crate::keeper::server::{Keeper, blocking};
use crate::toolchain::store::{Installed, Request, Store, Tool, Turn};

const TIME_TO_INSTALL: Duration = Duration::from_secs(15 * 60);
const LARGEST_MANIFEST: u64 = 1 << 20;
const LINES_SHOWN: usize = 6;
/// Below the store's staging folder.
const HOME: &str = "home";
const PREFIX: &str = "home/tool";

impl Keeper {
    /// `node` takes the place of the box's own.
    pub(super) async fn install_from_npm(
        self: &Arc<Self>,
        live: &LiveBox,
        request: &Request,
        program: &str,
        node: Option<&Tool>,
        caller: &Caller,
    ) -> Result<Tool> {
        let store = Store::of(&self.project().home);
        let (asked, told) = (store.clone(), caller.clone());
        let turn =
            blocking(move || asked.turn(&|it| told.tell(Event::Progress(it.into())))).await?;
        if let Some(tool) = store.find(request).filter(|tool| !tool.installed.is_due) {
            return Ok(tool);
        }
        caller.tell(Event::Progress(format!("Installing {request} in a throwaway box")));
        let errand = Errand {
            name: "tools",
            home: Some(turn.staging().join(HOME)),
            scripts: vec![script(request.name(), node)?],
            time_limit: TIME_TO_INSTALL,
        };
        if let Some((false, output)) = self.run_errand(live, errand).await?.results.pop() {
            let lines = output.lines();
            bail!("npm said:\n{}", lines[lines.len().saturating_sub(LINES_SHOWN)..].join("\n"));
        }
        let (request, program) = (request.clone(), program.to_owned());
        blocking(move || publish(&turn, &request, &program)).await
    }
}

/// `@a/b` for `@a/b@1.2`.
fn without_version(package: &str) -> &str {
    package.rsplit_once('@').map(|(name, _)| name).filter(|it| !it.is_empty()).unwrap_or(package)
}

/// Only the package's own scripts run, and none of its dependencies'.
fn script(package: &str, node: Option<&Tool>) -> Result<String> {
    let path = node.map(|node| format!("PATH={}/bin:$PATH\n", node.prefix().display()));
    let (name, package) = (shlex::try_quote(without_version(package))?, shlex::try_quote(package)?);
    Ok(format!(
        "set -e\n{}\
         npm install --global --prefix ~/tool --ignore-scripts --no-audit --no-fund \
         --fetch-retries=1 --fetch-retry-mintimeout=500 -- {package}\n\
         cd ~/tool/lib/node_modules/{name}\n\
         for step in preinstall install postinstall; do\n\
         npm run $step --if-present --ignore-scripts\n\
         done",
        path.unwrap_or_default()
    ))
}

/// npm's links are relative, so the folder works wherever it is moved to.
fn publish(turn: &Turn, request: &Request, program: &str) -> Result<Tool> {
    let staged = Dir::open(&turn.staging())?.dir(PREFIX)?;
    let manifest = format!("lib/node_modules/{}/package.json", without_version(request.name()));
    let manifest: serde_json::Value =
        serde_json::from_slice(&staged.read(manifest, LARGEST_MANIFEST)?)?;
    let version = format!("{:.40}", printable(manifest["version"].as_str().unwrap_or_default()));
    let file = format!("bin/{program}");
    staged.stat(&file).wrap_err_with(|| format!("{request} has no program of that name"))?;

    let folder = request.label(format!("{} {version}", request.key()).as_bytes());
    if !turn.has(&folder) {
        turn.publish(PREFIX, &folder)?;
    }
    turn.answer(request, Installed { folder, version, programs: vec![file], is_due: false })
}
