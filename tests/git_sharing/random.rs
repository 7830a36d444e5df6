//! Seeded runs of random git commands on both sides, with kills.

use crate::world::World;

const ROUNDS: usize = 25;

/// `N` stands for a fresh number and `B` for one of a few branches. Any command may fail.
const COMMANDS: &[&str] = &[
    "save fN",
    "save fN",
    "save shared N",
    "git commit --amend --allow-empty -m N",
    "git switch -c B",
    "git switch B",
    "git switch --detach",
    "git branch -D B",
    "git branch -f B",
    "git tag -f tB",
    "git reset --hard HEAD~",
    "echo N >>first; git stash",
    "git stash drop",
    "git merge --no-edit B || git merge --abort",
    "git rebase B || git rebase --abort",
    "echo N >sN; git add sN",
    "git pack-refs --all",
    "git gc",
];

const TIPS: &str = "git rev-parse HEAD --branches --tags; git stash list --format=%H";

struct Dice(u64);

impl Dice {
    fn roll(&mut self, sides: usize) -> usize {
        self.0 =
            self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % sides
    }

    /// A script of up to three commands.
    fn script(&mut self) -> String {
        let commands = (0..self.roll(4)).map(|_| {
            let command = COMMANDS[self.roll(COMMANDS.len())];
            let branch = ["main", "one", "two", "two/below"][self.roll(4)];
            command.replace('N', &self.roll(1 << 30).to_string()).replace('B', branch)
        });
        commands.map(|command| command + "; ").collect()
    }
}

fn play(seed: u64) {
    let (mut world, mut dice) = (World::new(), Dice(seed));
    let mut ever = String::new();
    for round in 0..ROUNDS {
        let before = world.boxed(TIPS);
        let (on_host, in_box) = (dice.script(), dice.script());
        println!("seed {seed}, round {round}. Host: {on_host} Box: {in_box}");
        let then_tips = |script| format!("set +e; {{ :; {script} }} >&2; {TIPS}");
        let (host_tips, box_tips) =
            (world.host(&then_tips(on_host)), world.boxed(&then_tips(in_box)));
        match dice.roll(6) {
            0 => world.start(),
            1 => world.restart(),
            _ => world.sync(),
        }
        world.assert_agree();
        // The host may drop what it had. The box's new tips and all of the host's must be held.
        let held = world.commits();
        let new_in_box = box_tips.lines().filter(|tip| !before.contains(tip));
        for tip in host_tips.lines().chain(new_in_box) {
            assert!(held.contains(tip), "{tip} is lost: {:#?}", world.notices);
        }
        ever += &format!("{host_tips}\n{box_tips}\n");
        world.notices.clear();
    }
    world.destroy();
    world.host(&format!("git rev-list --objects {} >/dev/null", ever.replace('\n', " ")));
}

#[test]
fn random_work_on_both_sides_loses_nothing() {
    needs_a_box!();
    let seeds = std::env::var("SAFEDEV_TEST_SEEDS").map_or(2, |count| count.parse().unwrap());
    (0..seeds).for_each(play);
}
