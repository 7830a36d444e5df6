//! What a running box is given when it first needs it.

use std::sync::Arc;

use color_eyre::eyre::{Result, WrapErr, bail};

use crate::base::text::printable_lines;
use crate::keeper::protocol::Event;
use crate::keeper::server::approvals::Asker;
use crate::keeper::server::caller::Caller;
use crate::keeper::server::live::LiveBox;
use crate::keeper::server::{Keeper, blocking};
use crate::toolchain::conda::{Effort, Installer};
use crate::toolchain::store::{Installed, Request, Source, Store, Tool, Usage};
use crate::toolchain::supply::Supplied;

/// Where a program comes from when the box lacks it.
#[derive(Clone, Copy)]
pub enum Supply<'a> {
    Conda(&'a str),
    Npm(&'a str),
}

impl Supply<'_> {
    fn request(self) -> Request {
        match self {
            Self::Conda(package) => Request::of(Source::Conda, package),
            Self::Npm(package) => Request::of(Source::Npm, package),
        }
    }
}

const NODE: Supply = Supply::Conda("nodejs");

impl Keeper {
    /// Returns when the program is on the box's PATH.
    pub(in crate::keeper::server) async fn ensure_program(
        self: &Arc<Self>,
        live: &Arc<LiveBox>,
        program: &str,
        supply: Supply<'_>,
        caller: &Caller,
    ) -> Result<()> {
        let request = supply.request();
        let may_be_due = request.source == Source::Npm && live.furnishing.has_stored(program);
        if !may_be_due && live.has_program(program).await? {
            return Ok(());
        }
        let provide = async {
            let tool = match request.source {
                Source::Conda => self.conda_tool(request, caller).await?,
                Source::Npm => self.npm_tool(live, request, program, caller).await?,
            };
            if !tool.links().contains_key(program) {
                bail!("{} has no program of that name", tool.request);
            }
            self.put_on_path(live, tool).await
        };
        let outcome = provide.await;
        caller.tell(Event::Progress(String::new()));
        outcome.wrap_err_with(|| format!("{program} is not installed, and installing it failed"))
    }

    async fn npm_tool(
        self: &Arc<Self>,
        live: &Arc<LiveBox>,
        request: Request,
        program: &str,
        caller: &Caller,
    ) -> Result<Tool> {
        let node = || self.conda_tool(NODE.request(), caller);
        if !live.has_program("node").await? {
            self.put_on_path(live, node().await?).await?;
        }
        let store = Store::of(&self.project().home);
        let present = match store.find(&request) {
            Some(tool) if !tool.installed.is_due => return Ok(tool),
            present => present,
        };
        let install = async {
            // Every box gets the result, so no repo may choose the Node that makes it.
            let is_fit = !live.furnishing.profile.pins("node") && live.is_given("npm").await?;
            let node = if is_fit { None } else { Some(node().await?) };
            self.install_from_npm(live, &request, program, node.as_ref(), caller).await
        };
        match (install.await, present) {
            (Err(error), Some(old)) => {
                let reason = printable_lines(&format!("{error:#}"));
                caller.tell(Event::Notice(format!("cannot update {program}: {reason}")));
                // Otherwise every launch would wait for the same failure.
                let installed = Installed { is_due: false, ..old.installed.clone() };
                blocking(move || store.turn(&|_| ())?.answer(&old.request, installed)).await
            }
            (outcome, _) => outcome,
        }
    }

    async fn conda_tool(&self, request: Request, caller: &Caller) -> Result<Tool> {
        let (store, caller) = (Store::of(&self.project().home), caller.clone());
        blocking(move || {
            let progress = |text: &str| caller.tell(Event::Progress(text.into()));
            Installer::new(store, Effort::Demand, &progress).obtain(&request)
        })
        .await
    }

    async fn put_on_path(&self, live: &LiveBox, tool: Tool) -> Result<()> {
        if live.furnishing.holds(&tool) {
            return Ok(());
        }
        Usage::change(&self.project(), |usage| usage.on_demand.extend([tool.request.key()]))?;
        live.furnishing.add(Supplied { tools: vec![tool], ..Supplied::default() })?;
        live.refresh_shims().await
    }

    /// Called before each program that the user starts.
    pub(in crate::keeper::server) async fn finish_setup(
        self: &Arc<Self>,
        live: &Arc<LiveBox>,
        caller: &Caller,
        asker: &Asker,
        yes: bool,
    ) -> Result<()> {
        match &live.furnishing.profile.devcontainer.post_create {
            Some(command) => self.post_create(live, command, caller, asker, yes).await,
            None => Ok(()),
        }
    }
}
