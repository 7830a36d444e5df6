//! Which programs a box has, and a shim for each package manager among them.

use color_eyre::eyre::Result;

use super::{Furnishing, OWN_PROGRAMS, set_links};
use crate::base::dir::Dir;
use crate::install::MANAGERS;
use crate::keeper::server::live::LiveBox;
use crate::relay::protocol::GUEST_PROGRAM;

impl Furnishing {
    pub(super) fn is_lent_or_stored(&self, program: &str) -> bool {
        self.has_stored(program)
            || self.lent.as_ref().is_some_and(|lent| lent.program(program).is_some())
    }

    pub(super) fn is_in_home(&self, program: &str) -> bool {
        let has = |home: Dir| {
            OWN_PROGRAMS.iter().any(|bin| home.stat(format!("{bin}/{program}")).is_ok())
        };
        Dir::open(&self.home).is_ok_and(has)
    }

    pub fn has_shim(&self, program: &str) -> bool {
        self.shims.stat(program).is_ok()
    }

    /// A shim for a program that the box lacks would make scripts believe that it is there.
    pub(super) fn set_shims(&self, is_in_image: impl Fn(&str) -> bool) -> Result<()> {
        let is_there = |name: &&str| {
            is_in_image(name) || self.is_in_home(name) || self.is_lent_or_stored(name)
        };
        let links = programs().filter(is_there).map(|name| (name.to_owned(), GUEST_PROGRAM.into()));
        set_links(&self.shims, &links.collect())
    }
}

impl LiveBox {
    pub(super) async fn has_program(&self, program: &str) -> Result<bool> {
        Ok(self.furnishing.is_in_home(program) || self.is_given(program).await?)
    }

    /// Whether a box with an empty home would have the program too.
    pub(super) async fn is_given(&self, program: &str) -> Result<bool> {
        let is_known = self.furnishing.is_lent_or_stored(program);
        if is_known || self.furnishing.lent.is_some() {
            return Ok(is_known);
        }
        let name = shlex::try_quote(program)?;
        let look = self.furnishing.spawn_in_image(&format!("command -v {name} >/dev/null"));
        Ok(self.link.spawn(self.link.next_id(), look).await?.exit.await? == 0)
    }

    /// An install may have brought a package manager, or taken one away.
    pub async fn refresh_shims(&self) -> Result<()> {
        let mut looks = Vec::new();
        for name in programs().filter(|_| self.furnishing.lent.is_none()) {
            let look = self.furnishing.spawn_past_shims(&format!("command -v {name} >/dev/null"));
            looks.push((name, self.link.spawn(self.link.next_id(), look).await?));
        }
        let mut found = Vec::new();
        for (name, look) in looks {
            found.extend((look.exit.await? == 0).then_some(name));
        }
        self.furnishing.set_shims(|name| found.contains(&name))?;
        self.furnishing.place_settings(&self.furnishing.home)
    }
}

fn programs() -> impl Iterator<Item = &'static str> {
    MANAGERS.iter().flat_map(|manager| manager.programs).copied()
}
