//! Stand-ins for the commands that the user has denied to agents. They catch accidents only.

use std::collections::BTreeMap;

use color_eyre::eyre::Result;

use crate::base::dir::Dir;
use crate::project::Config;
use crate::relay::protocol::GUEST_GUARDRAILS;

const SCRIPT: &str = include_str!("../../assets/guardrail.sh");

/// Fills the folder that comes first in an agent's PATH.
pub fn provide(config: &Config, folder: &Dir) -> Result<()> {
    let mut rules = BTreeMap::<String, String>::new();
    for typed in &config.agents.deny_commands {
        let words = shlex::split(typed.get_ref()).unwrap_or_default();
        let Some((program, arguments)) =
            words.split_first().filter(|(it, _)| !it.contains('/') && !it.starts_with('.'))
        else {
            return Err(config.error_at(
                typed,
                "write a program's name and some of its arguments, as in \"git push --force\"",
            ));
        };
        let mut line = String::new();
        for word in arguments {
            line += &format!("has {} \"$@\" && ", shlex::try_quote(word)?);
        }
        *rules.entry(program.clone()).or_default() +=
            &format!("{line}refuse {}\n", shlex::try_quote(typed.get_ref())?);
    }
    for stale in folder.names()?.iter().filter(|name| !rules.contains_key(&*name.to_string_lossy()))
    {
        folder.remove(stale)?;
    }
    for (program, lines) in rules {
        let script = SCRIPT.replace("@OWN@", GUEST_GUARDRAILS).replace("# @RULES@\n", &lines);
        folder.update(program, script.as_bytes(), 0o755)?;
    }
    Ok(())
}
