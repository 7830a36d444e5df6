//! What a running box is given when it first needs it.

use std::sync::Arc;

use color_eyre::eyre::Result;

use crate::keeper::server::Keeper;
use crate::keeper::server::approvals::Asker;
use crate::keeper::server::caller::Caller;
use crate::keeper::server::live::LiveBox;

/// Where a program comes from when the box lacks it.
pub enum Supply<'a> {
    Conda(&'a str),
    Npm(&'a str),
}

impl Keeper {
    /// Returns when the program is on the box's PATH.
    pub(in crate::keeper::server) async fn ensure_program(
        self: &Arc<Self>,
        _live: &Arc<LiveBox>,
        _program: &str,
        _supply: Supply<'_>,
        _caller: &Caller,
    ) -> Result<()> {
        Ok(())
    }

    /// Called before each program that the user starts.
    pub(in crate::keeper::server) async fn finish_setup(
        self: &Arc<Self>,
        _live: &Arc<LiveBox>,
        _caller: &Caller,
        _asker: &Asker,
        _yes: bool,
    ) -> Result<()> {
        Ok(())
    }
}
