//! `clean`: giving back the space of downloads and of tools that nobody uses.

use std::cell::RefCell;

use color_eyre::eyre::Result;

use super::output::{self, News};
use crate::base::text::{counted, size};
use crate::project::Home;
use crate::toolchain::upkeep;

pub fn run(home: &Home, all: bool) -> Result<()> {
    let swept = {
        let news = RefCell::new(News::default());
        upkeep::clean(home, all, &|text| news.borrow_mut().set_progress(text))?
    };
    let (freed, tools) = (size(swept.bytes), counted(swept.removed, "tool"));
    output::line(format!("Freed {freed}: the downloads and {tools}."))?;
    if swept.in_use > 0 {
        let kept = counted(swept.in_use, "tool");
        output::line(format!("Kept {kept} for running boxes; `safedev stop --all` ends those."))?;
    }
    Ok(())
}
