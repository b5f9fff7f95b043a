//! `pintle completions`: the script that lets a shell complete commands and flags.

use anyhow::Result;
use clap::CommandFactory as _;
use clap_complete::Shell;

use crate::{Cli, terminal};

/// Print the script that lets a shell complete pintle's commands and flags
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pintle completions bash > ~/.local/share/bash-completion/completions/pintle
  pintle completions zsh > \"${fpath[1]}/_pintle\"
  pintle completions fish > ~/.config/fish/completions/pintle.fish")]
pub struct Args {
    /// The shell that will read it
    shell: Shell,
}

pub fn run(args: &Args) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "pintle", &mut script);
    terminal::print(&String::from_utf8_lossy(&script))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The `pintle` commands in a line, without the pipes, redirections and remarks around them.
    fn commands_in(line: &str) -> impl Iterator<Item = Vec<&str>> {
        let line = line.trim().split("  ").next().unwrap_or_default();
        line.split(['|', '>', '&', '#'])
            .map(|part| part.split_whitespace().collect::<Vec<_>>())
            .filter(|words| words.first() == Some(&"pintle"))
    }

    #[test]
    fn the_help_of_every_command_has_examples_that_parse() {
        let root = Cli::command();
        for command in root.get_subcommands().filter(|command| !command.is_hide_set()).chain([&root]) {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            let examples = help.split_once("Examples:").map_or("", |(_, examples)| examples);
            let examples: Vec<_> = examples.lines().flat_map(commands_in).collect();
            let name = command.get_name();
            assert!(examples.iter().any(|words| words.contains(&name)), "`{name}` has no example");
            for words in examples {
                Cli::command().try_get_matches_from(&words).unwrap_or_else(|error| panic!("{words:?}: {error}"));
            }
        }
    }
}
