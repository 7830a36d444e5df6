//! The environment variables that a repo may not set, because a guard of the box rests on them.

use crate::toolchain::certificates;

#[rustfmt::skip]
const NAMES: &[&str] = &[
    "PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "TMPDIR",
    // A shell or an interpreter would run the repo's code before the command that was asked for.
    "ENV", "IFS", "CDPATH", "SHELLOPTS", "PROMPT_COMMAND", "PS0", "PS1", "PS2", "PS4", "ZDOTDIR",
    "NODE_OPTIONS", "NODE_PATH", "PYTHONPATH", "PYTHONHOME", "PYTHONSTARTUP", "PYTHONUSERBASE",
    "PERL5OPT", "PERL5LIB", "RUBYOPT", "GCONV_PATH", "DOTNET_STARTUP_HOOKS",
    // These say where packages come from, or how names are found.
    "GOFLAGS", "GOENV", "GOSUMDB", "GONOSUMDB", "GOINSECURE", "GOPRIVATE", "GOTOOLCHAIN",
    "HOSTALIASES", "RES_OPTIONS", "PREFIX",
];

#[rustfmt::skip]
const PREFIXES: &[&str] = &[
    "SAFEDEV", "LD_", "BASH", "XDG_", "GIT_", "SSH_", "SSL", "OPENSSL_", "NODE_TLS_", "CURL_",
    // The package managers' settings, which block scripts and hold back new versions.
    "NPM_", "PNPM_", "YARN_", "BUN_", "COREPACK_", "PIP_", "UV_", "POETRY_", "CARGO_", "RUSTUP_", "RUSTC",
    // Where an agent or a tool sends its login, and which settings it reads.
    "ANTHROPIC_", "CLAUDE", "OPENAI_", "CODEX_", "CURSOR_", "PI_", "OMP_", "GH_", "GITHUB_",
];

pub fn may_be_set(name: &str) -> bool {
    let is_plain = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let name = name.to_uppercase();
    is_plain
        && !name.ends_with("PROXY")
        && !NAMES.iter().chain(certificates::VARIABLES).any(|guarded| name == *guarded)
        && !PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}
