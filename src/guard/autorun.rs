//! Which files an editor, shell, agent or git on the host may act on without being asked.

use std::path::Path;

use crate::base::text::fits;

/// In any folder.
const FILES: &[&str] = &[
    ".envrc*",
    ".autoenv*",
    "mise.toml",
    "mise.*",
    ".mise.*",
    ".mcp.json",
    "opencode.json*",
    ".aider.conf.yml",
    ".pre-commit-*",
    "lefthook*",
    ".lefthook*",
    ".huskyrc*",
    ".lintstagedrc*",
    "lint-staged.config.*",
    ".simple-git-hooks*",
    ".overcommit.yml",
    "*.code-workspace",
    ".devcontainer.json",
    ".exrc",
    ".nvimrc",
    ".nvim.lua",
    ".lazy.lua",
    ".dir-locals*",
];

/// Everything in them, wherever they are.
const FOLDERS: &[&str] = &[
    ".vscode",
    ".zed",
    ".helix",
    ".run",
    ".devcontainer",
    ".claude",
    ".codex",
    ".cursor",
    ".gemini",
    ".windsurf",
    ".opencode",
    ".omp",
    ".husky",
    ".githooks",
    ".git-hooks",
    "githooks",
    ".hooks",
    ".lefthook",
];

/// The IDE rewrites the rest of `.idea` all day.
const IN_IDEA: &[&str] = &["runconfigurations", "startup.xml", "watchertasks.xml", "mcp.json"];

/// Goes by the path alone, in any letter case, since some disks ignore it.
pub fn runs_on_host(path: &Path) -> bool {
    let text = path.to_string_lossy().to_lowercase();
    // Claude Code keeps whole checkouts there, and each is judged like the project itself.
    let text = text.rsplit(".claude/worktrees/").next().unwrap_or_default();
    let names: Vec<_> = text.split('/').collect();
    let is_file = |name: &&str| FILES.iter().any(|pattern| fits(pattern, name));
    names.last().is_some_and(is_file)
        || names.iter().any(|name| FOLDERS.contains(name))
        || names.windows(2).any(|pair| pair[0] == ".idea" && IN_IDEA.contains(&pair[1]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_paths() {
        for path in [
            ".envrc",
            "apps/web/.VSCode/tasks.json",
            ".vscode",
            ".claude/settings.local.json",
            ".claude/worktrees/a/.envrc",
            ".idea/runConfigurations/a.xml",
            "shop.code-workspace",
        ] {
            assert!(runs_on_host(path.as_ref()), "{path}");
        }
        for path in ["src/hooks/use.js", ".idea/workspace.xml", ".claude/worktrees/a/README"] {
            assert!(!runs_on_host(path.as_ref()), "{path}");
        }
    }
}
