//! `completions` and `man`, both made from the definition of the arguments.

use std::io::Write;

use clap::CommandFactory;
use clap_complete::Shell;
use clap_mangen::Man;
use color_eyre::eyre::Result;

use super::args::Args;

pub fn completions(shell: Shell) -> Result<()> {
    // The generator would panic on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Args::command(), "safedev", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}

/// One page, with each command's own help in it.
pub fn man() -> Result<()> {
    let mut command = Args::command().disable_help_subcommand(true);
    command.build();
    let helps = command.get_subcommands_mut().filter(|it| !it.is_hide_set());
    let helps: Vec<_> = helps.map(|it| it.render_help().to_string()).collect();
    let (page, out) = (Man::new(command), &mut std::io::stdout());
    page.render_title(out)?;
    page.render_name_section(out)?;
    page.render_synopsis_section(out)?;
    page.render_options_section(out)?;
    writeln!(out, ".SH COMMANDS\n.nf")?;
    for line in helps.join("\n\n").lines() {
        writeln!(out, "\\&{}", line.replace('\\', "\\e").replace('-', "\\-"))?;
    }
    writeln!(out, ".fi")?;
    Ok(page.render_extra_section(out)?)
}
