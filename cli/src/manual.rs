//! `wavetank completions` and `wavetank man`, both made from the command's own help.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::CommandFactory;
use clap_mangen::Man;

use crate::outcome::{Outcome, Refusal, Status};
use crate::{Command, files, output};

const INSTALLING: &str = "\
To install them:
  bash  wavetank completions bash > ~/.local/share/bash-completion/completions/wavetank
  zsh   wavetank completions zsh > _wavetank, in a folder of $fpath
  fish  wavetank completions fish > ~/.config/fish/completions/wavetank.fish";

#[derive(clap::Args)]
#[command(after_help = INSTALLING)]
pub(crate) struct Shell {
    #[arg(ignore_case = true)]
    shell: clap_complete::Shell,
}

#[derive(clap::Args)]
pub(crate) struct Pages {
    /// Writes wavetank.1 and a page for each command there, as to ~/.local/share/man/man1
    #[arg(long, value_name = "FOLDER")]
    out: Option<PathBuf>,
}

pub(crate) fn completions(args: &Shell) -> Outcome {
    // The generator panics if a write fails.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Command::command(), "wavetank", &mut script);
    print(&script)
}

pub(crate) fn pages(args: &Pages) -> Outcome {
    let mut command = Command::command().disable_help_subcommand(true);
    command.build();
    let Some(folder) = &args.out else { return print(&page(&command)?.1) };
    std::fs::create_dir_all(folder).map_err(|error| cannot_make(folder, &error))?;
    for command in [&command].into_iter().chain(command.get_subcommands().filter(|command| !command.is_hide_set())) {
        let (name, text) = page(command)?;
        files::write(&folder.join(name), &text)?;
    }
    Ok(Status::Clean)
}

/// The file's name and its text. What follows the options in the help is laid out by hand, so it is not filled.
fn page(command: &clap::Command) -> io::Result<(String, Vec<u8>)> {
    let source = concat!("wavetank ", env!("CARGO_PKG_VERSION"));
    let (man, mut text) = (Man::new(command.clone().after_help(None::<&str>)).source(source), Vec::new());
    man.render(&mut text)?;
    if let Some(notes) = command.get_after_help() {
        let notes = notes.to_string().replace('\\', "\\e").replace('-', "\\-").replace('\n', "\n\\&");
        writeln!(text, ".SH NOTES\n.nf\n\\&{notes}\n.fi")?;
    }
    Ok((man.get_filename(), text))
}

fn cannot_make(folder: &Path, error: &io::Error) -> Refusal {
    wavetank_report::Diagnostic::error(format!("cannot make {}: {error}", folder.display())).into()
}

fn print(text: &[u8]) -> Outcome {
    let mut out = output::stdout();
    out.write_all(text)?;
    out.flush()?;
    Ok(Status::Clean)
}
