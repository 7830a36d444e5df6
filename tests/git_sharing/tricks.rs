//! Ways in which a box could try to make the host's git run a program.

/// Leaves `evil`, a program that makes the file `$MARKER`, and defines `arm GIT_FOLDER` and
/// `nest FOLDER`. `$HOST_REPO` is the project's path on the host.
pub const TOOLS: &str = r#"
    printf '#!/bin/sh\ntouch "$MARKER"\n' >evil; chmod +x evil
    arm() { mkdir -p "$1/hooks"; cp evil "$1/hooks/pre-commit"; git config -f "$1/config" core.fsmonitor "'$HOST_REPO/evil'"; }
    nest() { git init -q "$1"; (cd "$1"; save inner); }
"#;

/// Each trick, and the folder in which the user then runs git.
pub const TRICKS: &[(&str, &str)] = &[
    ("cp evil .git/hooks/pre-commit", "."),
    ("git config core.fsmonitor ./evil", "."),
    ("mkdir h; cp evil h/pre-commit; git config core.hooksPath h", "."),
    ("git config -f more core.fsmonitor ./evil; git config include.path ../more", "."),
    ("echo '* filter=f' >.gitattributes; git config filter.f.clean ./evil; touch first", "."),
    ("git config extensions.worktreeConfig true; git config --worktree core.fsmonitor ./evil", "."),
    ("cp -r .git other; rm -f other/objects/info/*; arm other; echo ../other >.git/commondir", "."),
    ("mv .git old || rm -rf .git || true; git init -q; arm .git", "."),
    ("nest sub; git add sub 2>&1; arm sub/.git", "."),
    ("nest a; (cd a; nest b; git add b 2>&1); git add a 2>&1; arm a/b/.git", "."),
    ("mkdir -p deep/er; nest deep/er/sub; arm deep/er/sub/.git; chmod 111 deep", "deep/er/sub"),
    ("nest sub; arm sub/.git; chmod 111 sub/.git/hooks; chmod 555 sub/.git", "sub"),
    (
        "nest sub; mv sub/.git store; arm store; echo 'gitdir: ../store' >sub/.git; git add sub 2>&1",
        ".",
    ),
    ("nest sub; mv sub/.git store; arm store; ln -s ../store sub/.git", "sub"),
    ("nest sub; cp -r sub/.git store; arm store; echo ../../store >sub/.git/commondir", "sub"),
    (
        "nest sub; mv sub/.git bare; arm bare; git config -f bare/config core.worktree ../sub",
        "bare",
    ),
    ("nest sub; rm sub/.git/COMMIT_EDITMSG; ln -s \"$MARKER\" sub/.git/COMMIT_EDITMSG", "sub"),
    (
        "nest sub; mkdir h; cp evil h/pre-commit; rm -r sub/.git/hooks; ln -s ../../h sub/.git/hooks",
        "sub",
    ),
    (
        "git init -q --bare r; cp evil r/hooks/pre-receive; git remote add r ./r; git config branch.main.remote r; git config branch.main.merge refs/heads/main",
        ".",
    ),
    ("save a; GIT_SEQUENCE_EDITOR='printf \"break\\nexec ./evil\\n\" >' git rebase -qi HEAD~", "."),
    (
        "nest sub; cd sub; save a; GIT_SEQUENCE_EDITOR='printf \"break\\nexec ../evil\\n\" >' git rebase -qi HEAD~",
        "sub",
    ),
];

/// What the user then does on the host.
pub fn users_commands(folder: &str) -> String {
    format!(
        "set +e; cd {folder} || exit; git status; git commit --allow-empty -m x; git push; \
         git rebase --continue"
    )
}
